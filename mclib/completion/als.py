"""Rank-adaptive alternating least squares (ALS), for a table that may be exact.

The update is the variational one, with the current error as the noise level. So it
regularizes at first, which lets few entries suffice, and ends as plain ALS. It is
over-relaxed, the more so the fewer entries there are for each parameter. What happens
between iterations depends on their progress.

- Fast: near the solution, the chord method takes over.
- Slow: if most residuals are tiny, Gauss-Newton takes over. If that fails, the
  residual's significant singular vectors raise the rank.
- Stagnant: a component is added, significant or not. Each stagnation is scored by
  generalized cross-validation. One that is no better than an earlier one weakens the
  regularization, and a second in succession ends the search. So does a long run without
  improvement, as when components are added and pruned in turn.
"""

from typing import NamedTuple

import numpy as np
from tqdm import trange

from .._core.linalg import compute_gram_blocks, multiply_blocks
from .._core.observations import Observations
from ..checks import Array
from ..decompositions import product_svd
from .gauss_newton import SAFETY_FACTOR, Iterate, build_iterate, run_gauss_newton
from .rank_bounds import compute_residual_dof
from .tuning import SINGLE_ROUNDOFF, TUNING
from .variational import Factor, compute_posterior, decompose_residual

CHECK_INTERVAL = 3  # iterations over which progress is judged
SLOW_RATIO = TUNING.slow_rate**CHECK_INTERVAL  # what Gauss-Newton must improve on
MAX_ITERATIONS = 1000
DOF_EXPONENT = 0.75  # 1 would make the noise estimate unbiased for plain least squares


class ScaledProblem(NamedTuple):
    """Entries of unit magnitude, and what is required of their fit."""

    observations: Observations
    max_rank: int
    exact_tol: float  # the error that counts as zero
    tol: float  # the error at which to stop, if it can be reached


def run_als(problem: ScaledProblem) -> Iterate | None:
    """Return a fit that reproduces every entry, if one is found from rank 0."""
    observations, max_rank, exact_tol, tol = problem
    A, B = (
        Factor(np.zeros((0, size)), np.zeros((0, 0, size)))
        for size in observations.shape
    )
    iterate = build_iterate(observations, A.mean.T, B.mean.T)
    dofs = compute_residual_dof(observations, max_rank).clip(1)
    dof_fractions = dofs / len(observations)
    best_score, failure_count = np.inf, 0
    all_errors = []
    errors = [iterate.error]  # since the factors last jumped
    retry_error = np.inf  # below which Gauss-Newton may run
    for index in trange(MAX_ITERATIONS, desc="completing", delay=3, leave=False):
        rank, error = len(A.mean), iterate.error
        is_stagnant = not rank or _is_slower(
            errors, TUNING.stagnation_rate, CHECK_INTERVAL
        )
        if is_stagnant:
            score = (error / dof_fractions[rank]) ** 2
            is_better = score < TUNING.improvement_ratio * best_score
            failure_count = 0 if is_better else failure_count + 1
            best_score = min(best_score, score)
            if failure_count == TUNING.max_failure_count:
                break
        # Without this correction, a few sparse rows end in a local minimum.
        noise = error**2 / dof_fractions[rank] ** DOF_EXPONENT
        noise *= TUNING.continuation_factor**failure_count
        room = len(dofs) - 1 - rank if error > exact_tol else 0
        is_due = room and len(errors) % CHECK_INTERVAL == 0
        if is_stagnant or (is_due and _is_slower(errors, TUNING.slow_rate)):
            U, values, V = decompose_residual(observations, iterate.residuals, index)
            significant_count = sum(values > 1 + TUNING.signal_margin * values[0])
            if is_stagnant or significant_count:
                count = min(max(significant_count, 1), room)
                # Together they start with about half of the squared error.
                A = A.prepend(U[:count])
                B = B.prepend(V[:count] * error / (2 * count + 1) ** 0.5)
                noise *= _select_noise_factor(observations, values[0])
                errors = [error]

        omega = 1 + TUNING.relaxation_slope * (1 - dof_fractions[len(A.mean)])
        A, B = _update_factors(observations, A, B, noise, omega)
        A, B, least_value = _prune(A, B, exact_tol)
        iterate = build_iterate(observations, A.mean.T, B.mean.T)
        errors.append(iterate.error)

        # A component that has only just been fitted has not yet settled.
        if (
            iterate.error < TUNING.slow_rate**2 * error
            and error < TUNING.slow_rate * least_value
        ):
            iterate = _run_chord_method(
                problem,
                iterate,
                A.covariance / noise,
                B.covariance / noise,
                omega,
                errors,
            )
        if (
            _is_slower(errors, TUNING.slow_rate)
            and iterate.error < retry_error
            and np.median(np.abs(iterate.residuals))
            < TUNING.gauss_newton_threshold * least_value
        ):
            result = run_gauss_newton(observations, iterate.A, tol)
            retry_error = SLOW_RATIO * result.error
            if result.error < SLOW_RATIO * iterate.error:
                iterate, errors = result, [result.error]
        all_errors.append(iterate.error)
        if iterate.error <= tol or _is_idle(all_errors):
            break
        # B's covariance falls with the noise, or it would undo what has been gained.
        A = Factor(iterate.A.T, A.covariance)
        B = Factor(iterate.B.T, B.covariance * (iterate.error / error) ** 2)
    return iterate if iterate.error <= exact_tol else None


def _is_slower(errors: list[float], rate: float, span: int = 1) -> bool:
    """Return whether the last `span` iterations converged more slowly than `rate`."""
    # The first iterations after a jump are not typical.
    return len(errors) > 2 * span and errors[-1] > rate**span * errors[-1 - span]


def _select_noise_factor(observations: Observations, signal: float) -> float:
    """Return the factor on the noise that lets new components grow.

    In a large noisy table, weak ones would go on growing up to the costliest rank.
    """
    is_small = len(observations) <= TUNING.large_entry_count
    return (
        TUNING.continuation_factor if is_small or signal > TUNING.strong_signal else 1
    )


def _is_idle(errors: list[float]) -> bool:
    """Return whether the last `idle_window` errors hardly improve on earlier ones."""
    earlier = min(errors[: -TUNING.idle_window], default=np.inf)
    return min(errors[-TUNING.idle_window :]) > TUNING.improvement_ratio * earlier


def _update_factors(
    observations: Observations, A: Factor, B: Factor, noise: float, omega: float
) -> tuple[Factor, Factor]:
    """Return the posteriors of A and then B, for the variance `noise`."""
    dtype: type = np.float32 if noise > SAFETY_FACTOR * SINGLE_ROUNDOFF else np.float64
    W = observations.scatter(np.full(len(observations), 1 / noise, dtype))
    WY = observations.scatter(dtype(observations.values / noise))
    for _ in range(2):
        mean, covariance = map(dtype, B)
        G, h = compute_gram_blocks(W, mean, covariance), mean @ WY.T
        A = compute_posterior(A.mean, G, h, A.compute_second_moment(), omega=omega)
        A, B, W, WY = B, A, W.T, WY.T
    return A, B


def _prune(A: Factor, B: Factor, tol: float) -> tuple[Factor, Factor, float]:
    """Return the singular components with r.m.s. above `tol`, and the least r.m.s."""
    U, values, V = product_svd(A.mean.T, B.mean.T)
    sizes = values / (len(U) * len(V)) ** 0.5
    k = sum(sizes > tol)
    return (
        A.transform((B.mean @ V[:, :k] / values[:k]).T),
        B.transform((A.mean @ U[:, :k]).T),
        min(sizes[:k], default=0),
    )


def _run_chord_method(
    problem: ScaledProblem,
    iterate: Iterate,
    P: Array,
    Q: Array,
    omega: float,
    errors: list[float],
) -> Iterate:
    """Continue with the inverses of the Gram blocks frozen, at P for A and Q for B.

    An update then needs only the residuals, and costs O(|Ω|k) in place of O(|Ω|k²).
    The residuals are updated in single precision, which allows seven more digits.
    This overwrites the factors of `iterate`, and appends to `errors`.
    """
    observations, single = problem.observations, np.float32
    A, B, residuals, error = iterate
    R = observations.sparse(single(residuals))
    tol = max(problem.tol, SINGLE_ROUNDOFF * error)
    while errors[-1] > tol and not _is_slower(errors, TUNING.slow_rate**2):
        a = omega * multiply_blocks(P, (R @ single(B)).T).T
        R.data -= observations.sample(single(a), single(B))
        A += a
        b = omega * multiply_blocks(Q, single(A).T @ R).T
        R.data -= observations.sample(single(A), single(b))
        B += b
        errors.append(np.linalg.norm(R.data) / len(residuals) ** 0.5)
    return build_iterate(observations, A, B)
