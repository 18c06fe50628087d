"""The terms of an objective, and their derivatives.

All but the row penalty are (weight/2) ‖q(X, X) − target‖² with q symmetric and
bilinear, or have another loss in place of the square. Such a term supplies q and its
adjoint; `Term` derives its value, gradient and Hessian. The built-in terms' values and
gradients broadcast over a leading axis of X, which is how a `Stack` evaluates them.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from .._core.linalg import Operator, compute_gram_blocks, matmul, sum_squares
from .._core.observations import MAX_DENSE_CELL_COUNT
from ..checks import Array
from ..geometry import incidence
from .losses import LeastSquares, Loss

ZERO_RESIDUAL_RTOL = 1e-14  # A smaller residual, relative to the target, is round-off.


class Term(ABC):
    """One term (weight/2) ‖q(X, X) − target‖² of an objective.

    To define a term, set `target` and implement `q` and `adjoint` in a subclass.
    It inherits its value, gradient and Hessian, and `Problem` checks it numerically.

    Attributes
    ----------
    target : ndarray
        The data, shaped like the values of q.
    weight : float
        The term's weight, by default 1.
    loss : losses.Loss
        By default least squares. With another, the term is weight Σ ℓ(q(X, X), target).

    Examples
    --------
    Phase retrieval observes the squares of the entries of ``a @ X``.

    >>> class Intensities(mclib.Term):
    ...     def __init__(self, a, target):
    ...         self.a = a
    ...         self.target = target
    ...     def q(self, X, W):
    ...         return (self.a @ X) * (self.a @ W)
    ...     def adjoint(self, X, w):
    ...         return self.a.T @ (2 * w * (self.a @ X))
    >>> a = np.array([[1.0, 0], [0, 1], [1, 1]])
    >>> X = np.array([[1.0], [2]])
    >>> problem = mclib.Problem(X.shape, [Intensities(a, (a @ X) ** 2)])
    >>> mclib.classify(problem, X)
    'minimum'
    """

    target: Array
    weight: float = 1.0
    loss: Loss = LeastSquares()

    @abstractmethod
    def q(self, X: Array, W: Array) -> Array:
        """Evaluate the symmetric bilinear map. The Jacobian at X is W ↦ 2 q(X, W)."""

    @abstractmethod
    def adjoint(self, X: Array, w: Array) -> Array:
        """Apply the Jacobian's adjoint: ⟨adjoint(X, w), W⟩ = ⟨w, 2 q(X, W)⟩."""

    def residual(self, X: Array) -> Array:
        return self.q(X, X) - self.target

    def value(self, X: Array) -> Any:
        return self.weight * self.loss._sum(self.q(X, X), self.target, np.shape(X)[:-2])

    def gradient(self, X: Array) -> Array:
        gradient = self.adjoint(X, self.loss.derivative(self.q(X, X), self.target))
        return gradient if self.weight == 1 else self.weight * gradient

    def value_and_gradient(self, X: Array) -> tuple[Any, Array]:
        value, loss_derivative = self.loss._sum_and_differentiate(
            self.q(X, X), self.target, X.shape[:-2]
        )
        return self.weight * value, self.weight * self.adjoint(X, loss_derivative)

    def sum_entry_gradients(self, X: Array, indices: Array) -> Array:
        """Sum the gradients of the target's entries at `indices`, which may repeat."""
        loss_derivative = self.loss.derivative(self.q(X, X), self.target)
        counts = np.bincount(indices, minlength=loss_derivative.size).reshape(
            loss_derivative.shape
        )
        return self.adjoint(X, self.weight * counts * loss_derivative)

    def hessian(self, X: Array, gauss_newton: bool = False) -> Operator:
        """Return the map W ↦ ∇²f(X) W, or its Gauss-Newton part Jᵀ Diag(ℓ″) J."""
        prediction = self.q(X, X)
        loss_derivative = self.loss.derivative(prediction, self.target)
        scale = 2 * self.weight * self.loss.second_derivative(prediction, self.target)

        def apply_gauss_newton(W: Array) -> Array:
            return self.adjoint(X, scale * self.q(X, W))

        # At a solution the residual is round-off. Omitting its term saves a third of
        # the time of a product.
        tolerance = ZERO_RESIDUAL_RTOL * np.abs(self.target).max()
        if gauss_newton or np.abs(loss_derivative).max() <= tolerance:
            return apply_gauss_newton
        weighted_derivative = self.weight * loss_derivative
        return lambda W: apply_gauss_newton(W) + self.adjoint(W, weighted_derivative)


class PairTerm(Term):
    """A data term in which each observed entry depends on two rows of X.

    `observed` is an `Observations` or an `ObservationStack`.
    """

    def __init__(
        self, observed: Any, weight: float = 1.0, loss: Loss = Term.loss
    ) -> None:
        self.observed = observed
        self.target = observed.values
        self.weight = weight
        self.loss = loss

    @abstractmethod
    def linearize(self, U: Array, V: Array) -> tuple[Array, Array, Array]:
        """Return each row pair's prediction, and its gradients in U and in V."""

    def sum_entry_gradients(self, X: Array, indices: Array) -> Array:
        """Sum the gradients of the given entries, reading only their rows of X."""
        row_count, rank = X.shape[-2:]
        i, j, target = self.observed.get_entries(indices)
        member_offsets = np.arange(0, X.size // rank, row_count)[:, None]
        row_pairs = np.array([i, j + row_count - self.observed.shape[-1]])
        row_pairs = row_pairs.reshape(2, len(member_offsets), -1) + member_offsets
        prediction, *gradients = self.linearize(*X.reshape(-1, rank).take(row_pairs, 0))
        loss_derivative = self.weight * self.loss.derivative(prediction, target)
        flat_indices = rank * row_pairs[..., None] + np.arange(rank)
        summands = loss_derivative[..., None] * gradients
        return np.bincount(flat_indices.ravel(), summands.ravel(), X.size).reshape(
            X.shape
        )


class ProductTerm(PairTerm):
    """Observed entries of A Bᵀ, where A is the first m rows of X and B the last n.

    For a positive semidefinite matrix both are the whole of X.
    """

    def __init__(
        self, observed: Any, weight: float = 1.0, loss: Loss = Term.loss
    ) -> None:
        super().__init__(observed, weight, loss)
        m, n = observed.shape[-2:]
        self.A, self.B = np.s_[..., :m, :], np.s_[..., -n:, :]

    def q(self, X: Array, W: Array) -> Array:
        entries = self.observed.sample(X[self.A], W[self.B])
        if W is X:
            return entries
        return (entries + self.observed.sample(W[self.A], X[self.B])) / 2

    def adjoint(self, X: Array, w: Array) -> Array:
        PB, PtA = self.observed.multiply_factors(w, X[self.A], X[self.B])
        # For a positive semidefinite matrix, A and B are the same rows of X.
        return PB + PtA if PB.size == X.size else np.concatenate((PB, PtA), -2)

    def linearize(self, U: Array, V: Array) -> tuple[Array, Array, Array]:
        return np.vecdot(U, V), V, U

    def blocks(self, X: Array) -> Array:
        """Return the r × r diagonal block of weight JᵀJ for each row of X."""
        mask = self.weight * self.observed.indicator
        A_blocks = compute_gram_blocks(mask, X[self.B].T).T
        B_blocks = compute_gram_blocks(mask.T, X[self.A].T).T
        if len(A_blocks) == len(X):
            return A_blocks + B_blocks
        return np.concatenate((A_blocks, B_blocks))


class DistanceTerm(PairTerm):
    """Observed squared distances ‖xᵢ − xⱼ‖², each pair once."""

    @cached_property
    def C(self) -> Any:
        """The incidence matrix of the observed pairs, dense if it is small."""
        n, i, j = self.observed.shape[0], self.observed.rows, self.observed.columns
        if n * max(n, len(i)) > MAX_DENSE_CELL_COUNT:
            return incidence(n, i, j)
        identity = np.eye(n)
        return identity[i] - identity[j]

    @cached_property
    def Ct(self) -> Any:
        return self.C.T

    def q(self, X: Array, W: Array) -> Array:
        edges = self.C.dot(X)
        return (edges * (edges if W is X else self.C.dot(W))).dot(np.ones(X.shape[1]))

    def adjoint(self, X: Array, w: Array) -> Array:
        return 2 * self.Ct.dot(w[:, None] * self.C.dot(X))

    def linearize(self, U: Array, V: Array) -> tuple[Array, Array, Array]:
        edges = U - V
        return np.vecdot(edges, edges), 2 * edges, -2 * edges

    def blocks(self, X: Array) -> Array:
        """Return the r × r diagonal block of weight JᵀJ for each point."""
        return 4 * self.weight * compute_gram_blocks(abs(self.Ct), self.C.dot(X).T).T


def _add_transpose(w: Array) -> Array:
    """Return w + wᵀ. Adding a contiguous copy is faster than adding a view."""
    return w + w.mT.copy()


class OrthogonalityRegularizer(Term):
    """The regulariser (weight/4) ‖AᵀA − cI‖², for A the first m rows of X."""

    def __init__(self, m: int, rank: int, c: float, weight: float = 1.0) -> None:
        self.A = np.s_[..., :m, :]
        self.target = c * np.eye(rank)
        self.weight = weight / 2

    def q(self, X: Array, W: Array) -> Array:
        gram = matmul(X[self.A].mT, W[self.A])
        return gram if W is X else _add_transpose(gram) / 2

    def adjoint(self, X: Array, w: Array) -> Array:
        result = np.zeros(X.shape)
        matmul(X[self.A], _add_transpose(w), result[self.A])
        return result


class BalancingRegularizer(Term):
    """The balancing regulariser (weight/8) ‖AᵀA − BᵀB‖², for X = A stacked on B."""

    def __init__(self, m: int, n: int, rank: int, weight: float = 1.0) -> None:
        self.sign = np.repeat([[1.0], [-1.0]], [m, n], axis=0)
        self.target = np.zeros((rank, rank))
        self.weight = weight / 4

    def q(self, X: Array, W: Array) -> Array:
        imbalance = matmul(X.mT, self.sign * W)
        return _add_transpose(imbalance) / 2

    def adjoint(self, X: Array, w: Array) -> Array:
        return self.sign * matmul(X, _add_transpose(w))


class RowPenalty:
    """The penalty on row norms, Q(X) = weight Σᵢ (‖xᵢ‖ − alpha)₊⁴."""

    def __init__(self, weight: float, alpha: Any) -> None:
        self.weight = weight
        self.alpha = alpha

    def _compute_excess(self, X: Array) -> tuple[Array, Array]:
        """Return (‖xᵢ‖ − alpha)₊ and max(‖xᵢ‖, alpha) for each row."""
        norms = np.sqrt(np.einsum("...j,...j", X, X))[..., None]
        length = np.maximum(norms, self.alpha)
        return length - self.alpha, length

    def value(self, X: Array) -> Any:
        return self.value_and_gradient(X)[0]

    def gradient(self, X: Array) -> Array:
        return self.value_and_gradient(X)[1]

    def value_and_gradient(self, X: Array) -> tuple[Any, Array]:
        excess, length = self._compute_excess(X)
        squared_excess = excess**2
        value = self.weight * sum_squares(squared_excess, X.shape[:-2])
        return value, 4 * self.weight * squared_excess * excess / length * X

    def hessian(self, X: Array, gauss_newton: bool = False) -> Operator:
        """Return the map W ↦ ∇²Q(X) W. Q is convex, so Gauss-Newton keeps all of it."""
        excess, length = self._compute_excess(X)
        unit = X / length
        tangential = 4 * self.weight * excess**3 / length
        radial = 12 * self.weight * excess**2 - tangential
        return lambda W: tangential * W + radial * unit * np.vecdot(unit, W)[..., None]
