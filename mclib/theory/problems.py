"""The completion problems: each is a list of terms and a group of symmetries."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from .. import checks
from .._core.linalg import Operator, make_rng
from .._core.observations import Observations
from ..checks import Array
from ..decompositions import product_svd
from ..geometry import centre
from ..io import (
    build_observations,
    drop_duplicates,
    read_distances,
    read_symmetric,
    read_table,
)
from .consistency import check_loss, check_symmetries, check_term
from .function_term import FunctionTerm
from .losses import LeastSquares, Loss
from .objective import (
    BalancingRegularizer,
    DistanceTerm,
    OrthogonalityRegularizer,
    ProductTerm,
    RowPenalty,
    Term,
)


def rotations(X: Array) -> list[Array]:
    """Return the tangent directions X S of the orbit X O, for S skew-symmetric.

    They are the symmetries of any objective that depends on X only through X Xᵀ.

    Parameters
    ----------
    X : ndarray
        A point with r columns.

    Returns
    -------
    list of ndarray
        The r(r − 1)/2 directions, each shaped like X.

    Examples
    --------
    >>> mclib.rotations(np.array([[3.0, 4.0]]))
    [array([[-4.,  3.]])]
    """
    axes = np.eye(X.shape[1])
    return [X @ (np.outer(a, b) - np.outer(b, a)) for a, b in combinations(axes, 2)]


class Problem:
    """An objective f(X) that is a sum of terms, and its symmetries.

    The terms and the symmetries are checked numerically, on construction and after any
    change to the list of terms. The built-in problems are subclasses. For an objective
    that is not a sum of such terms, use `from_functions`.

    Parameters
    ----------
    shape : (int, int)
        The shape of X. A vector is one column.
    terms : list of Term
        The terms of f, of which the first is its ``data``.
    symmetries : callable, optional
        Takes X to the directions along which every term is constant, as `rotations`
        does. A symmetry that is omitted makes the Hessian singular.

    Examples
    --------
    >>> psd = mclib.PSD([[1, 2], [2, 5]], rank=2)
    >>> custom = mclib.Problem(psd.shape, psd.terms, symmetries=mclib.rotations)
    >>> custom.value([[1, 0], [2, 1]])
    0.0
    """

    def __init__(
        self,
        shape: tuple[int, int],
        terms: Iterable[Any],
        symmetries: Callable[[Array], list[Array]] | None = None,
    ) -> None:
        self._set_terms(shape, terms)
        if not self.terms:
            raise ValueError("terms must contain at least one term")
        self._symmetries = symmetries or (lambda X: [])
        self._validated_terms: list[Any] = []
        self._validate()

    @staticmethod
    def from_functions(
        shape: tuple[int, int],
        value: Callable[[Array], float],
        gradient: Callable[[Array], ArrayLike],
        hessian: Callable[[Array, Array], ArrayLike] | None = None,
        symmetries: Callable[[Array], list[Array]] | None = None,
        *,
        test_point: ArrayLike | None = None,
    ) -> Problem:
        """Build a problem from any smooth objective.

        The derivatives are checked against finite differences, so the functions must
        compute in float64. They must not modify their arguments.

        Parameters
        ----------
        shape : (int, int)
            The shape of X. A vector is one column.
        value, gradient : callable
            Take X to f(X) and to ∇f(X).
        hessian : callable, optional
            ``hessian(X, W)`` returns ∇²f(X) W. By default it is a central difference
            of the gradient, and eigenvalues below 10⁻⁸ of λ_max count as zero.
        symmetries : callable, optional
            As for `Problem`.
        test_point : array_like, optional
            A generic point of f's domain and of typical size, at which the checks are
            made. By default it is standard Gaussian. `stationarity` is relative to the
            gradient there.

        Returns
        -------
        Problem
            It works with the gradient methods and with all functions of the spectrum.

        Examples
        --------
        >>> problem = mclib.Problem.from_functions(
        ...     (2, 1), lambda X: np.cosh(X).sum(), np.sinh
        ... )
        >>> mclib.classify(problem, [[0], [0]])
        'minimum'
        """
        shape = _check_shape(shape)
        if test_point is None:
            test_point = make_rng().standard_normal(shape)
        test_point = checks.check_matrix("test_point", test_point, shape)
        term = FunctionTerm(value, gradient, hessian, test_point)
        return Problem(shape, [term], symmetries)

    def _set_terms(self, shape: tuple[int, int], terms: Iterable[Any]) -> None:
        """Set the terms without validation, with the rotations as their symmetries."""
        self.shape = _check_shape(shape)
        self.rank = self.shape[1]
        self.terms = list(terms)
        self._symmetries = rotations
        self._validated_terms = list(self.terms)
        self._gradient_scale = 0.0

    def _validate(self) -> None:
        """Check the terms and the symmetries, if the list of terms has changed."""
        if self.terms != self._validated_terms:
            for term in self.terms:
                check_term(term, self.shape)
            X = self._get_test_point()
            X = make_rng().standard_normal(self.shape) if X is None else X
            check_symmetries(self.terms, self.symmetries, X)
            self._validated_terms = list(self.terms)
            self._gradient_scale = 0.0

    def _get_test_point(self) -> Array | None:
        """Return the test point of the first `FunctionTerm`, if there is one."""
        points = (t.test_point for t in self.terms if isinstance(t, FunctionTerm))
        return next(points, None)

    @property
    def data(self) -> Any:
        return self.terms[0]

    @property
    def entry_count(self) -> int:
        """The number of entries in the target of the data term."""
        if not isinstance(self.data, Term):
            name = type(self.data).__name__
            raise TypeError(f"problem must have a Term as its data; got {name}")
        return np.size(self.data.target)

    @property
    def is_least_squares(self) -> bool:
        return all(
            isinstance(term, RowPenalty) or is_quadratic_loss(term)
            for term in self.terms
        )

    def point(self, X: ArrayLike, name: str = "X") -> Array:
        """Return a copy of X, after validating it and the problem."""
        self._validate()
        return checks.check_matrix(name, X, self.shape)

    def array(self, X: ArrayLike) -> Array:
        """Return X with only its shape checked, so that `run` can report divergence."""
        X = np.asarray(X, float)
        return X if X.shape == self.shape else self.point(X)

    def value(self, X: ArrayLike) -> float:
        """Return f(X)."""
        X = self.array(X)
        return sum(term.value(X) for term in self.terms)

    def gradient(self, X: ArrayLike) -> Array:
        """Return ∇f(X), which for the built-in problems costs O(|Ω| r + N r²)."""
        X = self.array(X)
        total = self.terms[0].gradient(X)
        for term in self.terms[1:]:
            total += term.gradient(X)
        return total

    def estimate_gradient(self, X: ArrayLike, indices: ArrayLike) -> Array:
        """Estimate ∇f(X) from a minibatch of the data term's entries.

        The sum of their gradients is multiplied by `entry_count` over the batch size,
        and the other terms' gradients are added in full. So the estimate is unbiased if
        the `indices`, which may repeat, are uniform on ``range(entry_count)``.
        """
        X = self.array(X)
        entry_count = self.entry_count
        indices = checks.check_indices("indices", indices, entry_count)
        total = entry_count / len(indices) * self.data.sum_entry_gradients(X, indices)
        for term in self.terms[1:]:
            total += term.gradient(X)
        return total

    def hessian(self, X: ArrayLike, gauss_newton: bool = False) -> Operator:
        """Return the map W ↦ ∇²f(X) W, or its Gauss-Newton part.

        Applying it costs about as much as a gradient.
        """
        X = self.point(X)
        first, *rest = (term.hessian(X, gauss_newton) for term in self.terms)
        return lambda W: sum((part(W) for part in rest), first(self.array(W)))

    def stationarity(self, X: ArrayLike) -> float:
        """Return ‖∇f(X)‖/(2 f(0))^¾, a dimensionless norm of the gradient."""
        if not self._gradient_scale:
            if (test_point := self._get_test_point()) is None:
                scale = compute_gradient_scale(self.value(np.zeros(self.shape)))
                self._gradient_scale = float(scale)
            else:  # f(0) may be negative or undefined.
                self._gradient_scale = float(norm(self.gradient(test_point))) or 1.0
        return float(norm(self.gradient(X))) / self._gradient_scale

    def symmetries(self, X: Array) -> list[Array]:
        """Return the directions at X along which f is constant."""
        return list(self._symmetries(X))

    def centred(self, X: Array) -> Array:
        """Return X with its mean row subtracted if f is translation-invariant."""
        return X


def compute_gradient_scale(value_at_zero: Any) -> Array:
    """Return (2 f(0))^¾, which has the units of ∇f, or 1 where f(0) is zero."""
    return np.where(value_at_zero, (2 * value_at_zero) ** 0.75, 1.0)


def is_quadratic_loss(term: Any) -> bool:
    """Return whether `term` is a `Term` with the least-squares loss."""
    return isinstance(term, Term) and isinstance(term.loss, LeastSquares)


def _check_shape(shape: tuple[int, int]) -> tuple[int, int]:
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be (rows, columns), not {shape!r}")
    rows, columns = shape
    row_count = checks.check_integer("shape[0]", rows)
    return row_count, checks.check_integer("shape[1]", columns)


def _build_data_term(
    term_type: type[ProductTerm | DistanceTerm],
    observed: Observations,
    weight: float,
    loss: Loss | None,
) -> Term:
    loss = LeastSquares() if loss is None else check_loss(loss, observed.values)
    return term_type(observed, weight, loss)


class Factored(Problem):
    """The data term ½‖P_Ω(ABᵀ − M)‖², for X = A stacked on B, and a regulariser."""

    def __init__(self, observed: Any, rank: int, weight: float) -> None:
        self.observed: Observations = read_table(observed)
        self.m, self.n = self.observed.shape
        self.p = len(self.observed) / (self.m * self.n)
        self.weight = checks.check_positive("weight", weight, or_zero=True)
        self.rank = checks.check_integer("rank", rank, 1, min(self.m, self.n))

    @staticmethod
    def required(problem: Problem) -> Factored:
        """Return `problem`, or raise TypeError if it does not have two factors."""
        if not isinstance(problem, Factored):
            raise TypeError(
                "problem must have two factors, as Rectangular and Balanced do;"
                f" got {type(problem).__name__}"
            )
        return problem

    def _set_objective(self, loss: Loss | None, regularizer: Term) -> None:
        data = _build_data_term(ProductTerm, self.observed, 1.0, loss)
        terms = [data, regularizer] if self.weight else [data]
        self._set_terms((self.m + self.n, self.rank), terms)

    def split(self, X: ArrayLike) -> tuple[Array, Array]:
        """Return the factors A and B."""
        X = self.array(X)
        return X[: self.m], X[self.m :]

    def normalise(self, X: ArrayLike) -> Array:
        """Return the factors of the same product at which the regulariser is zero."""
        U, sigma, V = product_svd(*self.split(self.point(X)))
        return np.vstack(self._scale_factors(U, sigma, V))

    def _scale_factors(self, U: Array, sigma: Array, V: Array) -> tuple[Array, Array]:
        """Return the factors of U Σ Vᵀ at which the regulariser is zero."""
        raise NotImplementedError

    def symmetries(self, X: Array) -> list[Array]:
        """Return the rotations or, with no regulariser, all directions (AS, −BSᵀ)."""
        if self.weight:
            return rotations(X)
        A, B = self.split(X)
        basis = [np.outer(a, b) for a, b in product(np.eye(self.rank), repeat=2)]
        return [np.vstack([A @ S, -B @ S.T]) for S in basis]


class Rectangular(Factored):
    """Vu and Raich's objective, ½‖P_Ω(ABᵀ − M)‖² + (weight/4)‖AᵀA − cI‖².

    X is A stacked on B. It is a `Problem` that can also `split` X into its factors,
    and `normalise` them.

    Parameters
    ----------
    observed : table
        The observed entries of M.
    rank : int
        The number r of columns in A and B.
    c : float, optional
        The scale of A. The default is `c_star`.
    weight : float
        The regulariser's weight. Vu and Raich use 1, and 0 drops it.
    loss : losses.Loss, optional
        The loss of each entry, in place of half its squared residual.

    References
    ----------
    Vu and Raich (2023). On the asymptotic linear convergence of gradient descent for
    non-symmetric matrix completion.

    Examples
    --------
    >>> problem = mclib.Rectangular([[1, 2], [2, np.nan]], rank=1, c=5)
    >>> problem.value([[1], [2], [1], [2]])
    0.0
    """

    def __init__(
        self,
        observed: Any,
        rank: int,
        c: float | None = None,
        weight: float = 1.0,
        loss: Loss | None = None,
    ):
        super().__init__(observed, rank, weight)
        if c is None and not self.observed.values.any():
            raise ValueError(
                "c* is zero, because every observed entry is zero; pass a positive c"
            )
        self.c = (
            c_star(self.observed, rank) if c is None else checks.check_positive("c", c)
        )
        self._set_objective(
            loss, OrthogonalityRegularizer(self.m, self.rank, self.c, self.weight)
        )

    def _scale_factors(self, U: Array, sigma: Array, V: Array) -> tuple[Array, Array]:
        return U * np.sqrt(self.c), V * sigma / np.sqrt(self.c)


class Balanced(Factored):
    """The balanced objective, ½‖P_Ω(ABᵀ − M)‖² + (weight/8)‖AᵀA − BᵀB‖².

    It has the methods of `Rectangular`.

    Parameters
    ----------
    observed : table
        The observed entries of M.
    rank : int
        The number r of columns in A and B.
    weight : float
        The regulariser's weight; 0 drops it.
    loss : losses.Loss, optional
        The loss of each entry, in place of half its squared residual.

    References
    ----------
    Chi, Lu and Chen (2019). Nonconvex optimization meets low-rank matrix factorization:
    an overview.

    Examples
    --------
    >>> problem = mclib.Balanced([[1, 2], [2, np.nan]], rank=1)
    >>> problem.value([[1], [2], [1], [2]])
    0.0
    """

    def __init__(
        self, observed: Any, rank: int, weight: float = 1.0, loss: Loss | None = None
    ):
        super().__init__(observed, rank, weight)
        self._set_objective(
            loss, BalancingRegularizer(self.m, self.n, self.rank, self.weight)
        )

    def _scale_factors(self, U: Array, sigma: Array, V: Array) -> tuple[Array, Array]:
        return U * np.sqrt(sigma), V * np.sqrt(sigma)


class PSD(Problem):
    """Putta's objective for a semidefinite M, ‖P_Ω(XXᵀ − M)‖²/(2p) + Q(X).

    Here p = |Ω|/n², over ordered pairs.

    Parameters
    ----------
    observed : table
        The observed entries of M. One triangle is enough.
    rank : int
        The number of columns in X.
    penalty : (float, float), optional
        The pair (weight, alpha) for Q = weight Σᵢ (‖xᵢ‖ − alpha)₊⁴. Otherwise Q = 0.
    loss : losses.Loss, optional
        The loss of each entry, in place of half its squared residual.

    References
    ----------
    Putta (2017). Similarities between PSD matrix completion and Euclidean distance
    matrix completion.

    Examples
    --------
    >>> mclib.PSD([[1, 2], [np.nan, 4]], rank=1).value([[1], [2]])
    0.0
    """

    def __init__(
        self,
        observed: Any,
        rank: int,
        penalty: tuple[float, float] | None = None,
        loss: Loss | None = None,
    ):
        triangle = read_symmetric(observed)
        i, j = triangle.rows, triangle.columns
        mirrored = build_observations(
            np.r_[i, j], np.r_[j, i], np.tile(triangle.values, 2), triangle.shape
        )
        self.observed = drop_duplicates(mirrored)
        self.n = triangle.shape[0]
        self.p = len(self.observed) / self.n**2
        shape = (self.n, checks.check_integer("rank", rank, 1, self.n))
        data = _build_data_term(ProductTerm, self.observed, 1 / self.p, loss)
        self._set_terms(shape, [data, *_build_penalties(penalty)])


class EDM(Problem):
    """Putta's objective for distances, ‖P_Ω(K(XXᵀ) − D)‖²/(2p) + Q(X).

    Here p = |Ω|/(n(n − 1)), over ordered pairs. Its ``observed`` holds squared
    distances, each pair once.

    Parameters
    ----------
    distances : table
        The observed distances. One triangle is enough.
    dim : int
        The dimension of the points, which are the rows of X.
    squared : bool
        Whether the table holds the squares of the distances.
    penalty : (float, float), optional
        As for `PSD`.
    loss : losses.Loss, optional
        The loss of each squared distance, in place of half its squared residual.

    References
    ----------
    Putta (2017). Similarities between PSD matrix completion and Euclidean distance
    matrix completion.

    Examples
    --------
    >>> mclib.EDM([[0, 5], [5, 0]], dim=2).value([[0, 0], [3, 4]])
    0.0
    """

    def __init__(
        self,
        distances: Any,
        dim: int,
        squared: bool = False,
        penalty: tuple[float, float] | None = None,
        loss: Loss | None = None,
    ):
        pairs = read_distances(distances)
        self.observed = pairs if squared else replace(pairs, values=pairs.values**2)
        self.n = n = pairs.shape[0]
        self.p = 2 * len(pairs) / (n * (n - 1))
        shape = (n, checks.check_integer("dim", dim, 1, n))
        data = _build_data_term(DistanceTerm, self.observed, 2 / self.p, loss)
        self._set_terms(shape, [data, *_build_penalties(penalty)])

    def symmetries(self, X: Array) -> list[Array]:
        """Return the rotations and, unless the penalty is active, the translations."""
        if any(isinstance(t, RowPenalty) and t.value(X) for t in self.terms):
            return rotations(X)
        translations = [np.tile(e, (self.n, 1)) for e in np.eye(self.rank)]
        return rotations(self.centred(X)) + translations

    def centred(self, X: Array) -> Array:
        """Return the points translated so that their mean is the origin."""
        return centre(X)


def c_star(observed: Any, rank: int) -> float:
    """Return the regulariser's default scale, c* = √(mn / (r |Ω|)) ‖P_Ω(M)‖.

    Parameters
    ----------
    observed : table
        The observed entries of M.
    rank : int
        The rank r.

    Returns
    -------
    float
        An estimate of the r.m.s. singular value of M.

    References
    ----------
    Vu and Raich (2023). On the asymptotic linear convergence of gradient descent for
    non-symmetric matrix completion.

    Examples
    --------
    >>> mclib.c_star([[3, 4]], rank=1)
    5.0
    """
    observed = read_table(observed)
    m, n = observed.shape
    count = checks.check_integer("rank", rank, 1, min(m, n)) * len(observed)
    return float(np.sqrt(m * n / count) * norm(observed.values))


def _build_penalties(penalty: tuple[float, float] | None) -> list[RowPenalty]:
    if penalty is None:
        return []
    if np.shape(penalty) != (2,):
        raise ValueError(f"penalty must be a pair (weight, alpha), not {penalty!r}")
    weight = checks.check_positive("penalty[0], the weight,", penalty[0])
    return [RowPenalty(weight, checks.check_positive("penalty[1], alpha,", penalty[1]))]
