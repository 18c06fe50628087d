"""The built-in terms for a `Stack`, with a leading axis over its member problems."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from .._core.observations import Observations
from ..checks import Array
from .losses import Loss
from .objective import (
    BalancingRegularizer,
    DistanceTerm,
    OrthogonalityRegularizer,
    ProductTerm,
    RowPenalty,
)

STACK_NDIM = 3  # member, row, column
# A subclass may override `q` or `adjoint`, so only these exact types are stacked.
STACKABLE_TYPES = (
    ProductTerm,
    DistanceTerm,
    OrthogonalityRegularizer,
    BalancingRegularizer,
    RowPenalty,
)


@dataclass(frozen=True, eq=False)
class ObservationStack:
    """The sampling operator of `Observations`, for several tables of one shape.

    The members observe different entries, so `values` and the result of `sample` are
    dense arrays, zero at the missing entries. `indicator` is 1 at the observed entries.
    Row k of `flat` has their indices in member k's raveled table, padded with zeros.
    """

    indicator: Array
    values: Array
    flat: Array

    @classmethod
    def from_tables(cls, tables: Sequence[Observations]) -> ObservationStack:
        indicator, values = np.zeros((2, len(tables), *tables[0].shape))
        flat = np.zeros((len(tables), max(map(len, tables))), np.int32)
        for index, table in enumerate(tables):
            flat[index, : len(table)] = table.flat
            indicator[index].put(table.flat, 1)
            values[index].put(table.flat, table.values)
        return cls(indicator, values, flat)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def zero_filled(self) -> Array:
        return self.values

    def __getitem__(self, indices: Any) -> ObservationStack:
        return ObservationStack(
            self.indicator[indices], self.values[indices], self.flat[indices]
        )

    def symmetrize(self) -> ObservationStack:
        """Add their transposes to strictly triangular tables. `flat` is unchanged."""
        return ObservationStack(
            self.indicator + self.indicator.mT, self.values + self.values.mT, self.flat
        )

    def get_entries(self, indices: Array) -> tuple[Array, Array, Array]:
        """Return the rows, columns and values for each member's row of `indices`."""
        members = np.arange(len(indices))[:, None]
        rows, columns = np.divmod(self.flat[members, indices], self.shape[-1])
        return rows, columns, self.values[members, rows, columns]

    def sample(self, A: Array, B: Array) -> Array:
        """Return P_Ω(A Bᵀ) for each member."""
        if A.shape[-1] == 1:  # matmul does not use BLAS for an outer product.
            product = np.einsum("...ik,...jk->...ij", A, B)
        else:  # Without the copy, A Aᵀ uses syrk, which is slower on small matrices.
            product = A @ B.copy("K").mT
        product *= self.indicator
        return product

    def multiply_factors(self, w: Array, A: Array, B: Array) -> tuple[Array, Array]:
        """Return P B and Pᵀ A, where P = w, which is already dense and zero-filled."""
        return w @ B, w.mT @ A


class StackedGramTerm(ProductTerm):
    """`ProductTerm` of X Xᵀ, whose tables are symmetric: P X + Pᵀ X is one product."""

    def adjoint(self, X: Array, w: Array) -> Array:
        return w @ (2 * X)


class StackedDistanceTerm(DistanceTerm):
    """`DistanceTerm` as P_Ω K(X Wᵀ), since the members share no incidence matrix.

    Its tables are symmetric, so that the adjoint is one product. They hold each pair
    twice, and so its weight is 1/2.
    """

    def __init__(self, observed: ObservationStack, loss: Loss) -> None:
        super().__init__(observed.symmetrize(), 1 / 2, loss)

    def q(self, X: Array, W: Array) -> Array:
        if W is X:
            return self._sample_distances(X, X)
        return self._sample_distances(np.dstack([X, W]), np.dstack([W, X]) / 2)

    def _sample_distances(self, X: Array, W: Array) -> Array:
        """Return P_Ω K(X Wᵀ) for a symmetric X Wᵀ, as one product."""
        # K = g1ᵀ + 1gᵀ − 2 X Wᵀ, with g = diag(X Wᵀ). The short axis of the factors is
        # stored first, so that NumPy's inner loops run along the long axes.
        left, right = np.ones((2, X.shape[-1] + 2, *X.shape[:-1]))
        left[2:], right[2:] = X.transpose(2, 0, 1), W.transpose(2, 0, 1)
        left[0] = right[1] = np.einsum("rkn,rkn->kn", left[2:], right[2:])
        right[2:] *= -2
        return self.observed.sample(left.transpose(1, 2, 0), right.transpose(1, 2, 0))

    def adjoint(self, X: Array, w: Array) -> Array:
        n = w.shape[-1]
        degrees = w.reshape(-1, n).dot(np.ones(n)).reshape(-1, n, 1)
        return 4 * (degrees * X - w @ X)

    def sum_entry_gradients(self, X: Array, indices: Array) -> Array:
        return 2 * super().sum_entry_gradients(X, indices)  # `flat` lists a pair once


@dataclass(frozen=True, eq=False)
class StackedFunctionTerm:
    """A vectorised function and its members' data, for `Stack.from_function`."""

    function: Callable[..., tuple[Array, Array]]
    data: list[Array]

    def value(self, X: Array) -> Array:
        return self.value_and_gradient(X)[0]

    def gradient(self, X: Array) -> Array:
        return self.value_and_gradient(X)[1]

    def value_and_gradient(self, X: Array) -> tuple[Array, Array]:
        value, gradient = self.function(X, *self.data)
        return (
            checks.check_float64("value_and_gradient's value", value, X.shape[:1]),
            checks.check_float64("value_and_gradient's gradient", gradient, X.shape),
        )


def ignores_zero_fill(loss: Loss) -> bool:
    """Return whether ℓ = ℓ′ = 0 and ℓ″ is finite at a zero prediction and target.

    A stack stores a missing entry as those zeros, which must contribute nothing.
    """
    zero = np.zeros(1)
    with np.errstate(all="ignore"):
        return bool(
            loss.value(zero, zero) == 0
            and loss.derivative(zero, zero) == 0
            and np.isfinite(loss.second_derivative(zero, zero))
        )


def stack_terms(terms: Sequence[Any], row_count: int) -> Any:
    """Combine the corresponding terms of several problems into one.

    `row_count` is that of a member's X. The members' weights may differ, so the caller
    applies them.
    """
    term = copy(terms[0])
    term_type = type(term)
    if term_type not in STACKABLE_TYPES:
        raise TypeError(
            "members must have only the terms of Rectangular, Balanced, PSD or EDM;"
            f" got {term_type.__name__}"
        )
    if term_type in (ProductTerm, DistanceTerm):
        if not ignores_zero_fill(term.loss):
            raise ValueError(
                "members must have a loss whose value and derivative are 0 at"
                " prediction=0 and target=0, which is how a Stack stores a missing"
                f" entry; got {type(term.loss).__name__}"
            )
        observed = ObservationStack.from_tables([t.observed for t in terms])
        if term_type is DistanceTerm:
            return StackedDistanceTerm(observed, term.loss)
        is_gram = observed.shape[-1] == row_count
        return (StackedGramTerm if is_gram else ProductTerm)(observed, loss=term.loss)
    if term_type is RowPenalty:
        term.alpha = np.reshape([t.alpha for t in terms], (-1, 1, 1))
    else:
        term.target = np.array([t.target for t in terms])
    term.weight = 1.0
    return term


def select_members(term: Any, indices: Any) -> Any:
    """Return a copy of a stacked term for the members at `indices`.

    A built-in term's per-member attributes are those with `STACK_NDIM` axes.
    """
    if isinstance(term, StackedFunctionTerm):
        return StackedFunctionTerm(term.function, [a[indices] for a in term.data])
    selected = copy(term)
    for name, value in vars(term).items():
        if len(getattr(value, "shape", ())) == STACK_NDIM:
            setattr(selected, name, value[indices])
    return selected
