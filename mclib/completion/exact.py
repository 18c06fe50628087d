"""The search for the lowest rank that reproduces every entry.

1. Scale the entries to unit magnitude, and decide what error counts as zero.
2. Run rank-adaptive ALS (`als`), unless part of the table refutes every admissible rank
   (`rank_bounds`).
3. Lower the rank for as long as the fit stays exact.
4. Accept it only if the redundant entries need all of that rank (`identifiability`). A
   component that fits only other entries, such as an outlier, would fit any values.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core.linalg import make_rng
from .._core.observations import Observations, drop_empty, select_entries
from ..checks import Array
from ..decompositions import product_svd
from . import identifiability, rank_bounds
from .als import ScaledProblem, run_als
from .column_statistics import compute_means
from .gauss_newton import Iterate, run_gauss_newton
from .tuning import SINGLE_ROUNDOFF, TUNING

MIN_EXACT_TOL = 1e-14  # double precision can do no better
SMALL_TOL = 1e-12  # the error at which the fit of a small table stops
RELATIVE_TOL = 1e-3  # of an exact fit's error, to the finest detail of the table
MIN_COMPONENT_SIZE = 30  # times the error that counts as zero; less may be round-off
MAX_RESTART_COUNT = 24  # of Gauss-Newton, for a tiny table or to lower the rank
RESTART_ENTRY_BUDGET = 20_000  # restarts times entries, which limits a large table


class ExactFit(NamedTuple):
    """The table is A Bᵀ, except in the entries that `flexes` change."""

    A: Array  # m × k
    B: Array  # n × k
    flexes: identifiability.Flexes


def fit_exact(
    observations: Observations, max_rank: int, is_stated: bool = False
) -> ExactFit | None:
    """Return the exact fit of lowest rank, or None if there is no credible one.

    `observations` has no empty row or column. If the user stated `max_rank`, a fit of
    that rank is accepted without redundant entries.
    """
    if not observations.values.any():
        A, B = (np.zeros((size, 0)) for size in observations.shape)
        return ExactFit(A, B, identifiability.find_offset_flexes(observations))
    scales = _compute_column_scales(observations)
    divisors = np.where(scales, scales, np.inf)[observations.columns]
    scaled = replace(observations, values=observations.values / divisors)
    exact_tol = _compute_exact_tol(scaled)
    is_large = len(scaled) > TUNING.large_entry_count
    problem = ScaledProblem(
        scaled,
        rank_bounds.find_max_rank(observations, max_rank, is_stated),
        exact_tol,
        min(exact_tol, TUNING.large_tol if is_large else SMALL_TOL),
    )
    is_tiny = len(scaled) < TUNING.tiny_entry_count  # ALS may take all of it for noise
    restart_count = MAX_RESTART_COUNT if is_stated else TUNING.max_failure_count
    iterate = _find_interpolant(problem, scaled.zero_filled, is_tiny * restart_count)
    fit = iterate and _verify_rank(problem, iterate, is_stated * max_rank)
    return fit and fit._replace(B=fit.B * scales[:, None])


def _compute_column_scales(observations: Observations) -> Array:
    """Return the median column's magnitude, or nearly a column's own if far from that.

    A short column's magnitude is uncertain, and would make the factors uneven. A zero
    column has scale 0, so that its row of B is exactly zero.
    """
    largest = abs(observations.values).max()  # so that no square overflows
    sums = np.bincount(observations.columns, (observations.values / largest) ** 2)
    sizes = largest * np.sqrt(sums / observations.counts[1])
    ratio = TUNING.max_size_ratio
    return np.clip(np.median(sizes[sizes > 0]), sizes / ratio, sizes * ratio)


def _compute_exact_tol(scaled: Observations) -> float:
    """Return the error that counts as zero.

    Beside a huge offset or a huge row even a poor fit has a tiny error. So the error
    must also be far below each column's spread, and far below the median entry.
    """
    j, y, n = scaled.columns, scaled.values, scaled.shape[1]
    spreads = compute_means(j, abs(y - compute_means(j, y, n)[j]), n)
    sizes = np.append(spreads, rank_bounds.estimate_median(abs(y[y != 0])))
    finest = sizes[sizes > MIN_EXACT_TOL].min(initial=1)
    return np.clip(finest * RELATIVE_TOL, MIN_EXACT_TOL, SINGLE_ROUNDOFF)


def _find_interpolant(
    problem: ScaledProblem, span: Array, restart_count: int
) -> Iterate | None:
    """Return a fit that reproduces every entry, if one is found.

    Gauss-Newton starts from a random sketch of `span`, and then from sketches of the
    entries, which vary more. If all `restart_count` fail, ALS starts from zero.
    """
    observations, rank, exact_tol, tol = problem
    sample = rank_bounds.subsample_long_axis(observations)
    if rank == 0 or rank_bounds.has_submatrix_above_rank(sample, rank):
        return None
    for index in range(restart_count):
        sketch = span @ make_rng(index).normal(size=(span.shape[1], rank))
        iterate = run_gauss_newton(observations, sketch, tol)
        if iterate.error <= exact_tol:
            return iterate
        span = observations.zero_filled
    if sample is observations or run_als(problem._replace(observations=sample)):
        return run_als(problem)
    return None


def _verify_rank(
    problem: ScaledProblem, iterate: Iterate, stated_rank: int
) -> ExactFit | None:
    """Return the fit at the lowest rank that is found, if that is credible."""
    observations, _, exact_tol, tol = problem
    m, n = observations.shape
    U, values, V = product_svd(iterate.A / m**0.5, iterate.B / n**0.5)
    A, B, rank = U * m**0.5, V * n**0.5, len(values)
    span = A * values
    is_distinct = values[-1] > MIN_COMPONENT_SIZE * exact_tol
    if is_distinct and identifiability.certify_completability(observations, A, B):
        return ExactFit(span, B, identifiability.build_no_flexes((m, n)))

    flexes, is_redundant = identifiability.analyze_jacobian(observations, A, B)
    is_credible = False
    if any(abs(observations.values[is_redundant]) > exact_tol):
        part, rows, _ = drop_empty(select_entries(observations, is_redundant))
        lower_problem = ScaledProblem(part, min(rank - 1, *part.shape), exact_tol, tol)
        is_credible = not _find_interpolant(lower_problem, span[rows], 1)
    count = min(MAX_RESTART_COUNT, 1 + RESTART_ENTRY_BUDGET // len(observations))
    if not is_credible and (
        lower := _find_interpolant(problem._replace(max_rank=rank - 1), span, count)
    ):
        return _verify_rank(problem, lower, stated_rank)
    # A few duplicate or derived columns make any table singular, but predict little.
    is_useful = 2 * rank <= min(m, n) or not len(flexes.F)
    if rank == stated_rank or (is_credible and is_useful):
        return ExactFit(span, B, flexes)
    return None
