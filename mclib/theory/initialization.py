"""Random and spectral initialisation."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from .._core.linalg import Operator, make_rng
from ..checks import Array, Seed
from ..geometry import centre
from .function_term import FunctionTerm
from .objective import Term
from .problems import EDM, PSD, Factored, Problem

MAX_DENSE_ORDER = 200  # Up to this order, a full eigendecomposition is faster.


def random_start(problem: Problem, seed: Seed) -> Array:
    """Draw an initial point with standard Gaussian entries.

    Parameters
    ----------
    problem : Problem
        Only its shape is used.
    seed : int or numpy.random.Generator
        The point is independent of an instance drawn with the same integer seed.

    Returns
    -------
    ndarray
        The point.

    Examples
    --------
    >>> mclib.random_start(mclib.PSD(np.eye(3), rank=2), seed=0).shape
    (3, 2)
    """
    return np.random.default_rng(seed).spawn(1)[0].standard_normal(problem.shape)


def spectral_start(problem: Problem) -> Array:
    """Compute the spectral initialisation.

    It factorises the best rank-r approximation of the zero-filled observations divided
    by p. For distances it is classical multidimensional scaling of that table. For a
    user-defined sum of terms it is the directions of most negative curvature at 0,
    scaled by least squares.

    Parameters
    ----------
    problem : Problem
        Any problem but one from `Problem.from_functions`.

    Returns
    -------
    ndarray
        The point. With every entry of a rank-r matrix observed, it is a solution.

    References
    ----------
    Keshavan, Montanari and Oh (2010). Matrix completion from a few entries.

    Examples
    --------
    >>> X = mclib.spectral_start(mclib.PSD([[1, 2], [2, 4]], rank=1))
    >>> X @ X.T
    array([[1., 2.],
           [2., 4.]])
    """
    if not isinstance(problem, Factored | PSD | EDM):
        return _initialize_from_curvature(problem)
    Y = problem.observed.sparse(problem.observed.values / problem.p)
    if isinstance(problem, Factored):
        Yt = Y.T  # SciPy validates a sparse matrix at each transposition.
        _, V = _compute_leading_eigenpairs(
            lambda v: Yt @ (Y @ v), problem.n, problem.rank
        )
        return problem.normalise(np.vstack([Y @ V, V]))
    if isinstance(problem, PSD):
        return _compute_psd_factor(lambda v: Y @ v, *problem.shape)
    D = Y + Y.T
    return _compute_psd_factor(lambda v: -centre(D @ centre(v)) / 2, *problem.shape)


def _initialize_from_curvature(problem: Problem) -> Array:
    if any(isinstance(term, FunctionTerm) for term in problem.terms):
        raise TypeError(
            "problem must not come from Problem.from_functions; use random_start"
        )
    n, r = problem.shape
    hessian = problem.hessian(np.zeros((n, r)))

    def apply_negative_hessian(v: Array) -> Array:
        """Apply −∇²f(0) to one column of X."""
        return -hessian(np.outer(v, np.eye(r)[0]))[:, 0]

    X = _compute_psd_factor(
        lambda V: np.apply_along_axis(apply_negative_hessian, 0, V), n, r
    )
    # Exact line search: f(t X) is quadratic in t², and least at t² = slope/curvature.
    terms = [term for term in problem.terms if isinstance(term, Term)]
    slope = sum(t.weight * np.vdot(t.q(X, X), t.target) for t in terms)
    curvature = sum(t.weight * np.sum(t.q(X, X) ** 2) for t in terms)
    return X * np.sqrt(slope / curvature) if slope > 0 else 0 * X


def _compute_psd_factor(multiply: Operator, n: int, r: int) -> Array:
    """Return the n × r matrix X for which X Xᵀ is nearest to a symmetric operator."""
    values, V = _compute_leading_eigenpairs(multiply, n, r)
    return V * np.sqrt(values.clip(0))


def _compute_leading_eigenpairs(
    multiply: Operator, n: int, r: int
) -> tuple[Array, Array]:
    """Return the r largest eigenvalues of a symmetric operator, and their vectors."""
    rng = make_rng()  # ARPACK restarts from it at a repeated eigenvalue.
    start = rng.standard_normal(n)
    if n <= max(MAX_DENSE_ORDER, 2 * r):
        values, V = np.linalg.eigh(multiply(np.eye(n)))
    elif multiply(start).any():
        operator = LinearOperator((n, n), multiply, dtype=float)
        values, V = eigsh(operator, r, which="LA", v0=start, rng=rng)
    else:  # ARPACK cannot start on the zero operator
        values, V = np.zeros(r), np.eye(n, r)
    return values[::-1][:r], V[:, ::-1][:, :r]
