"""Split conformal prediction intervals, with the posterior s.d. as the normalization.

Real tables do not follow the model, so its s.d. only says which entries are harder than
others. Entries are held out (`holdout`) and the table is refitted. An interval's half
width is the s.d. times the conformal quantile of the held-out errors over their s.d.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from .. import checks
from .._core.observations import Observations, drop_empty, search_sorted, select_entries
from ..checks import Array
from .column_statistics import compute_means, compute_moments
from .holdout import sample_holdout_mask
from .noisy import NoisyEstimate
from .solver import Estimate, Options, solve
from .tuning import TUNING

METHODS = ["complete", "column means", "row means"]
TAIL_DOF = 3  # of the Student t that extrapolates beyond the largest score


def cross_validate(
    observations: Observations,
    estimate: Estimate,
    options: Options,
    fraction: float,
    seed: checks.Seed,
) -> pd.DataFrame:
    """Return the entries that a few trials hold out and predict, outliers excepted.

    Each has its "column", the error of each of `METHODS`, and the "std" that the model
    expected of its own error.
    """
    rng = np.random.default_rng(seed)
    is_inlier = ~estimate.outlier_mask
    try_exact = not isinstance(estimate, NoisyEstimate)
    results = [np.empty((0, 5))]
    row_count = 0
    for _ in range(TUNING.max_trial_count):
        mask = sample_holdout_mask(observations, fraction, rng)
        train, test = (
            select_entries(observations, is_inlier & x) for x in (~mask, mask)
        )
        if len(train) and row_count < 2 * TUNING.sample_size:
            results.append(_run_trial(train, test, options, try_exact))
            row_count += len(np.unique(test.rows))
    return pd.DataFrame(np.vstack(results), columns=["column", "std", *METHODS])


def _run_trial(
    train: Observations, test: Observations, options: Options, try_exact: bool
) -> Array:
    train, rows, columns = drop_empty(train)
    estimate = solve(
        train, Options(options.rank, options.limits[:, columns]), try_exact
    )
    i, has_row = search_sorted(rows, test.rows)
    j, has_column = search_sorted(columns, test.columns)
    is_known = has_row & has_column & ~estimate.flexes.is_unidentifiable(i, j)
    stds = np.zeros(len(i))
    if isinstance(estimate, NoisyEstimate):
        stds = estimate.summarize(i, j)[1]
    predictions = [
        estimate.predict(i, j),
        compute_means(train.columns, train.values, len(columns))[j],
        compute_means(train.rows, train.values, len(rows))[i],
    ]
    return np.transpose([test.columns, stds, *(predictions - test.values)])[is_known]


def tabulate_errors(inliers: Observations, result: pd.DataFrame) -> pd.DataFrame:
    """Return each method's r.m.s. error, in the table's units and in column s.d."""
    if result.empty:
        raise ValueError("too few entries: none of those held out could be predicted")
    errors = result[METHODS]
    stds = compute_moments(inliers.columns, inliers.values, inliers.shape[1]).std
    relative = errors.div(result.column.map(pd.Series(stds)[stds > 0]), axis=0)
    squares = {"r.m.s. error": errors**2, "in column s.d.": relative**2}
    return pd.DataFrame({name: x.mean() ** 0.5 for name, x in squares.items()})


def compute_conformal_quantile(result: pd.DataFrame, level: float) -> float:
    """Return the multiple of the s.d. that covers `level` of the errors.

    Of N exchangeable scores, the k-th smallest covers the fraction k/(N + 1).
    """
    scores = np.sort(abs(result.complete / result["std"])[result["std"] > 0])
    k = int(np.ceil(level * (len(scores) + 1)))
    if k <= len(scores):
        return scores[k - 1]
    reached = stdtrit(TAIL_DOF, 1 - 1 / (2 * len(scores) + 2))
    stretch = (scores / reached).max(initial=1)
    return stretch * stdtrit(TAIL_DOF, (1 + level) / 2)


def compute_marginal_half_widths(estimate: NoisyEstimate, level: float) -> Array:
    """Return Student's half width where entries are too few to show the noise, else 0.

    There is one for each column, or for each row if the scaling is by row. It is
    infinite for a few equal entries: the next is as likely as any to be the exception.
    """
    count, _, std = estimate.scaling.moments
    dof = (count - 1).clip(1)
    half_widths = stdtrit(dof, (1 + level) / 2) * std * np.sqrt((count + 1) / dof)
    half_widths[(std == 0) & (count - 1 < level * count)] = np.inf
    # A tiny table can be fitted perfectly by chance.
    rank = estimate.rank if count.sum() < TUNING.tiny_entry_count else 0
    parameter_count = (rank + 1) * (sum(estimate.data.observations.shape) - 1)
    if count.sum() < parameter_count + TUNING.min_count / 2:
        return half_widths
    is_unmeasured = (count <= estimate.rank + 1) | (std == 0)
    return np.where(is_unmeasured & (not estimate.scaling.is_shared), half_widths, 0)


def compute_endpoints(
    estimate: NoisyEstimate,
    result: pd.DataFrame,
    level: float,
    sign: int,
    i: Array,
    j: Array,
) -> Array:
    """Return the lower (`sign` −1) or upper (+1) ends of the intervals at (i, j)."""
    predictions, stds, low, high = estimate.summarize(i, j)
    # With fewer entries, a trial may overstate its s.d. where the fit does not.
    least_quantile = TUNING.min_quantile_ratio * ndtri((1 + level) / 2)
    quantile = max(compute_conformal_quantile(result, level), least_quantile)
    marginal = compute_marginal_half_widths(estimate, level)
    half_widths = np.maximum(quantile * stds, marginal[(i, j)[estimate.scaling.axis]])
    endpoints = predictions + sign * half_widths
    # Entries that say nothing of their spread say nothing of their bounds either.
    is_unknown = np.isinf(endpoints) & ~estimate.bounds.is_stated[j]
    return np.where(is_unknown, endpoints, endpoints.clip(low, high))
