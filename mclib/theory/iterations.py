"""Iterative methods. Each returns an iterator of X₀, X₁, …, to be passed to `run`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import cg

from .. import checks
from .._core.linalg import (
    RELATIVE_RIDGE,
    ZERO_DIAGONAL_RIDGE,
    apply_sor_step,
    compute_gram_blocks,
    make_linear_operator,
)
from ..checks import Array, Seed
from ..geometry import procrustes
from .problems import Factored, Problem, is_quadratic_loss
from .stack import Stack

MIN_CG_RTOL, MAX_CG_RTOL = 1e-8, 1e-3  # for the linear solve of a Gauss-Newton step
ZERO_GRADIENT_RTOL = 1e-15  # A smaller gradient, relative to JᵀJ X, is round-off.


def gradient_descent(
    problem: Problem | Stack, X: ArrayLike, eta: ArrayLike
) -> Iterator[Array]:
    """Iterate X ← X − η ∇f(X). On `Rectangular` this is Vu and Raich's Algorithm 1.

    Parameters
    ----------
    problem : Problem or Stack
        Any problem, or a stack of problems.
    X : array_like
        The initial point.
    eta : float
        The step size η.

    Returns
    -------
    iterator of ndarray
        X₀, X₁, …, without end.

    References
    ----------
    Vu and Raich (2023). On the asymptotic linear convergence of gradient descent for
    non-symmetric matrix completion.

    Examples
    --------
    >>> problem = mclib.PSD([[1, 2], [2, 4]], rank=1)
    >>> descent = mclib.gradient_descent(problem, [[1], [1]], eta=0.05)
    >>> mclib.run(descent, problem.stationarity).X.ravel()
    array([1., 2.])
    """

    def step(problem: Any, X: Array, _: Array, eta: Any) -> Array:
        return X - eta * problem.gradient(X)

    return iterate_step(problem, step, X, _check_parameter(problem, "eta", eta))


def stochastic_gradient_descent(
    problem: Problem | Stack,
    X: ArrayLike,
    eta: ArrayLike,
    batch_size: int = 1,
    seed: Seed = 0,
) -> Iterator[Array]:
    """Iterate minibatch stochastic gradient descent (SGD).

    Each step draws observed entries uniformly with replacement, and follows
    `Problem.estimate_gradient`. So its mean is the step of `gradient_descent` with the
    same η. Its stable steps are far smaller: see `predict_sgd_max_step`.

    Parameters
    ----------
    problem : Problem or Stack
        A problem whose data is a `Term`. The members of a stack draw independently.
    X : array_like
        The initial point.
    eta : float
        The step size η.
    batch_size : int
        The number of entries drawn for each step. `PSD` counts (i, j) and (j, i) as two
        entries, and `EDM` as one.
    seed : int or numpy.random.Generator
        The source of the draws.

    Returns
    -------
    iterator of ndarray
        X₀, X₁, …, without end.

    Examples
    --------
    >>> problem = mclib.PSD([[1, 2], [2, 4]], rank=1)
    >>> descent = mclib.stochastic_gradient_descent(problem, [[1], [1]], eta=0.01)
    >>> mclib.run(descent, problem.stationarity).X.ravel()
    array([1., 2.])
    """
    batch_size = checks.check_integer("batch_size", batch_size)
    draw_count = np.size(problem.entry_count) * batch_size
    checks.check_memory(
        "a batch", 8 * draw_count * problem.shape[-1], "reduce batch_size"
    )
    rng = np.random.default_rng(seed)

    def step(problem: Any, X: Array, _: Array, eta: Any) -> Array:
        count = problem.entry_count
        indices = rng.integers(count, size=(batch_size, *np.shape(count))).T
        return X - eta * problem.estimate_gradient(X, indices)

    return iterate_step(problem, step, X, _check_parameter(problem, "eta", eta))


def heavy_ball(
    problem: Problem | Stack, X: ArrayLike, eta: ArrayLike, beta: ArrayLike
) -> Iterator[Array]:
    """Iterate Polyak's heavy ball: a gradient step plus β times the previous step.

    Parameters
    ----------
    problem : Problem or Stack
        Any problem, or a stack of problems.
    X : array_like
        The initial point. The initial velocity is zero.
    eta, beta : float
        The step size η and the momentum β, as from `rates.heavy_ball_parameters`.

    Returns
    -------
    iterator of ndarray
        X₀, X₁, …, without end.

    Examples
    --------
    >>> problem = mclib.PSD([[1, 2], [2, 4]], rank=1)
    >>> iterates = mclib.heavy_ball(problem, [[1], [1]], eta=0.05, beta=0.1)
    >>> mclib.run(iterates, problem.stationarity).status
    'converged'
    """
    eta = _check_parameter(problem, "eta", eta)
    beta = _check_parameter(problem, "beta", beta, below=1, or_zero=True)

    def step(problem: Any, X: Array, previous: Array, eta: Any, beta: Any) -> Array:
        return X - eta * problem.gradient(X) + beta * (X - previous)

    return iterate_step(problem, step, X, eta, beta)


def nesterov(
    problem: Problem | Stack, X: ArrayLike, eta: ArrayLike, beta: ArrayLike
) -> Iterator[Array]:
    """Iterate Nesterov's method: a gradient step from the extrapolated point.

    That point is X plus β times the previous step.

    Parameters
    ----------
    problem : Problem or Stack
        Any problem, or a stack of problems.
    X : array_like
        The initial point. The initial velocity is zero.
    eta, beta : float
        The step size η and the momentum β, as from `rates.nesterov_parameters`.

    Returns
    -------
    iterator of ndarray
        X₀, X₁, …, without end.

    Examples
    --------
    >>> problem = mclib.PSD([[1, 2], [2, 4]], rank=1)
    >>> iterates = mclib.nesterov(problem, [[1], [1]], eta=0.05, beta=0.1)
    >>> mclib.run(iterates, problem.stationarity).status
    'converged'
    """
    eta = _check_parameter(problem, "eta", eta)
    beta = _check_parameter(problem, "beta", beta, below=1, or_zero=True)

    def step(problem: Any, X: Array, previous: Array, eta: Any, beta: Any) -> Array:
        extrapolated = X + beta * (X - previous)
        return extrapolated - eta * problem.gradient(extrapolated)

    return iterate_step(problem, step, X, eta, beta)


def scaled_gradient_descent(problem: Factored, X: Array, eta: float) -> Iterator[Array]:
    """Iterate scaled gradient descent (ScaledGD).

    With the residual P, a step is A ← A − η P B (BᵀB)⁻¹ and B ← B − η Pᵀ A (AᵀA)⁻¹,
    simultaneously. It ignores the regulariser, and depends on the factors only through
    their product. So unless the problem has ``weight=0``, each new iterate is returned
    as the nearest factors of its product at which the regulariser is zero.

    Parameters
    ----------
    problem : Rectangular or Balanced
        A problem with two factors.
    X : array_like
        The initial point.
    eta : float
        The step size η.

    Returns
    -------
    iterator of ndarray
        X₀, X₁, …, without end.

    References
    ----------
    Tong, Ma and Chi (2020). Accelerating ill-conditioned low-rank matrix estimation
    via scaled gradient descent.

    Examples
    --------
    >>> problem = mclib.Rectangular([[1, 2], [2, np.nan]], rank=1)
    >>> iterates = mclib.scaled_gradient_descent(problem, np.ones((4, 1)), eta=0.5)
    >>> mclib.run(iterates, problem.stationarity).status
    'converged'
    """
    problem = Factored.required(problem)
    eta = checks.check_positive("eta", eta)
    identity = np.eye(problem.rank)

    def step(problem: Factored, X: Array, _: Array) -> Array:
        A, B = problem.split(X)
        GA, GB = problem.split(problem.data.gradient(X))
        grams = np.array([B.T @ B, A.T @ A])
        ridges = np.where(grams, RELATIVE_RIDGE * grams, ZERO_DIAGONAL_RIDGE)
        A_scaling, B_scaling = np.linalg.inv(grams + ridges * identity)
        return X - eta * np.concatenate([GA @ A_scaling, GB @ B_scaling])

    return _normalize_iterates(problem, iterate_step(problem, step, X))


def alternating_least_squares(
    problem: Factored | Stack, X: ArrayLike, omega: ArrayLike = 1
) -> Iterator[Array]:
    """Iterate alternating least squares (ALS) with successive over-relaxation.

    A sweep moves A, and then B, by ω times the step to its least-squares solution.
    The regulariser is treated as in `scaled_gradient_descent`.

    Parameters
    ----------
    problem : Rectangular, Balanced or Stack
        A problem with two factors, or a stack of such problems with ``weight=0``.
    X : array_like
        The initial point.
    omega : float
        The relaxation factor ω, below 2, as from `rates.best_relaxation`.

    Returns
    -------
    iterator of ndarray
        X₀, X₁, …, without end.

    References
    ----------
    Oseledets, Rakhuba and Uschmajew (2022). Local convergence of alternating low-rank
    optimization methods with overrelaxation.

    Examples
    --------
    >>> problem = mclib.Rectangular([[1, 2], [2, np.nan]], rank=1)
    >>> sweeps = mclib.alternating_least_squares(problem, np.ones((4, 1)))
    >>> A, B = problem.split(mclib.run(sweeps, problem.stationarity).X)
    >>> print(f"{A[1] @ B[1]:.4f}")
    4.0000
    """
    omega = _check_parameter(problem, "omega", omega, below=2)
    if isinstance(problem, Stack):
        problem.split(X)  # raises unless the members have two factors
    else:
        problem = Factored.required(problem)
    if not is_quadratic_loss(problem.terms[0]):
        loss = problem.terms[0].loss
        raise ValueError(f"problem must have the least-squares loss; got {loss}")

    @lru_cache(maxsize=1)  # SciPy validates a sparse matrix at each transposition.
    def get_tables(observed: Any) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
        Y, mask = observed.zero_filled, observed.indicator
        return (Y, mask), (Y.mT, mask.mT)

    def step(problem: Any, X: Array, _: Array, omega: Any) -> Array:
        tables, transposed_tables = get_tables(problem.terms[0].observed)
        A, B = problem.split(X)
        A = _update_factor(A, B, *tables, omega)
        B = _update_factor(B, A, *transposed_tables, omega)
        return np.concatenate([A, B], -2)

    if isinstance(problem, Stack):
        if len(problem.terms) > 1:
            raise ValueError("problem must be a stack of members with weight=0")
        return iterate_step(problem, step, X, omega)
    return _normalize_iterates(problem, iterate_step(problem, step, X, omega))


def _update_factor(A: Array, B: Array, Y: Any, mask: Any, omega: Any) -> Array:
    """Move each row of A by ω times the step to its least-squares solution."""
    rank = A.shape[-1]
    if np.ndim(omega):  # A stack is one problem with a block-diagonal mask.
        mask, omega = _BlockDiagonal(mask), omega.repeat(A.shape[-2])
    G = compute_gram_blocks(mask, B.reshape(-1, rank).T)
    h = (Y @ B).reshape(-1, rank).T
    return apply_sor_step(A.reshape(-1, rank).T, G, h, omega)[0].T.reshape(A.shape)


@dataclass(frozen=True)
class _BlockDiagonal:
    """The block-diagonal matrix of a stack of blocks, for `compute_gram_blocks`."""

    blocks: Array
    dtype = np.dtype(float)

    @property
    def shape(self) -> tuple[int, int]:
        count, m, n = self.blocks.shape
        return count * m, count * n

    def __matmul__(self, B: Array) -> Array:
        count, _, n = self.blocks.shape
        return (self.blocks @ B.reshape(count, n, -1)).reshape(-1, B.shape[1])


def gauss_newton(problem: Problem, X: Array) -> Iterator[Array]:
    """Iterate the Gauss-Newton method.

    A step is the minimum-norm minimiser of f with its residuals linearised. It is
    computed by conjugate gradients, so no matrix is formed.

    Parameters
    ----------
    problem : Problem
        Any least-squares problem.
    X : array_like
        The initial point.

    Returns
    -------
    iterator of ndarray
        X₀, X₁, …, without end.

    Examples
    --------
    >>> problem = mclib.PSD([[1, 2], [2, 4]], rank=1)
    >>> mclib.run(mclib.gauss_newton(problem, [[1], [1]]), problem.stationarity).steps
    5
    """
    if isinstance(problem, Stack):
        raise TypeError("problem must be a single Problem; got a Stack")
    if not problem.is_least_squares:
        raise ValueError("problem must have the least-squares loss in every term")

    def step(problem: Problem, X: Array, _: Array) -> Array:
        gradient = problem.gradient(X)
        if not np.isfinite(gradient).all():
            return X - gradient  # `run` reports the divergence
        normal_operator = make_linear_operator(
            problem.hessian(X, gauss_newton=True), X.shape
        )
        # A tolerance proportional to ‖∇f‖ keeps the convergence quadratic.
        rtol = np.clip(problem.stationarity(X) / 100, MIN_CG_RTOL, MAX_CG_RTOL)
        atol = ZERO_GRADIENT_RTOL * np.linalg.norm(normal_operator @ X.ravel())
        update = cg(normal_operator, gradient.ravel(), rtol=rtol, atol=atol)[0]
        return X - update.reshape(X.shape)

    return iterate_step(problem, step, X)


def _check_parameter(
    problem: Problem | Stack, name: str, value: Any, **bounds: Any
) -> Any:
    """Return a positive parameter as an array that broadcasts against X."""
    if not isinstance(problem, Stack):
        # NumPy multiplies by a 0-d array faster than by a float.
        return np.array(checks.check_positive(name, value, **bounds))
    values = checks.check_per_member(name, value, len(problem))
    checked = [checks.check_positive(name, item, **bounds) for item in values]
    return np.reshape(checked, (-1, 1, 1))


def iterate_step(
    problem: Problem | Stack, step: Callable[..., Array], X: ArrayLike, *parameters: Any
) -> Iterator[Array]:
    """Iterate Xₖ₊₁ = step(problem, Xₖ, Xₖ₋₁, *parameters), with X₋₁ = X₀.

    It is not itself a generator, so that invalid arguments raise at the call.
    """

    def generate(X: Array) -> Iterator[Array]:
        previous = X
        while True:
            yield X
            X, previous = step(problem, X, previous, *parameters), X

    def step_stack(
        stack: Stack, X: Array, previous: Array, *member_parameters: Array
    ) -> tuple:
        return step(stack, X, previous, *member_parameters), X, *member_parameters

    if isinstance(problem, Stack):
        X = problem._broadcast_point(X)
        return problem.iterate(step_stack, X, X, *parameters)
    return generate(problem.point(X))


def _normalize_iterates(
    problem: Factored, iterates: Iterator[Array]
) -> Iterator[Array]:
    """Yield X₀, then the nearest factors of each product that zero the regulariser."""
    yield next(iterates)
    for X in iterates:
        # The alignment forms products of degree three in X, which must not overflow.
        if problem.weight and np.isfinite(np.vdot(X, X) ** 2):
            Y = problem.normalise(X)
            yield Y @ procrustes(Y, X)
        else:
            yield X
