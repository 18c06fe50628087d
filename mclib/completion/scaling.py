"""Standardization: by column, by row or of the whole table.

The factor model treats the columns as exchangeable, so their units matter. Each
plausible scaling is fitted, and the free energies, in the table's own units, decide.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core.observations import Observations, exclude_entries
from ..checks import Array
from .bounds import is_ordinal
from .column_statistics import Moments, compute_means, compute_moments, find_zeros
from .factor_analysis import Model, StandardizedData
from .rank_selection import fit_model
from .tuning import TINY, TUNING

ROWS, COLUMNS = 0, 1


class Scaling(NamedTuple):
    """An entry is center + scale · z, with those of its row or of its column."""

    axis: int
    moments: Moments  # of the inliers along that axis
    center: Array
    scale: Array  # 0 where they are constant
    is_shared: bool = False

    def get_scale(self, i: Array, j: Array) -> Array:
        return self.scale[(i, j)[self.axis]]

    def unstandardize(self, z: Array, i: Array, j: Array) -> Array:
        return self.center[(i, j)[self.axis]] + self.get_scale(i, j) * z

    def standardize(self, observations: Observations) -> Observations:
        i, j = observations.rows, observations.columns
        deviations = observations.values - self.center[(i, j)[self.axis]]
        limit = self.get_scale(i, j) * 1e25  # so that outliers cannot overflow
        z = deviations.clip(-limit, limit) / (self.get_scale(i, j) + TINY)
        return replace(observations, values=z)

    def unstandardize_factors(self, A: Array, B: Array) -> tuple[Array, Array]:
        """Return the factors in the table's units. Overwrites one of them."""
        scaled = (A, B)[self.axis]
        scaled *= self.scale[:, None]
        scaled[:, self.axis - 2] += self.center  # the offset
        return A, B

    def compute_cost(self) -> float:
        """Return the log Jacobian, and BIC's penalty for each parameter of its own."""
        counts = self.moments.counts[self.scale > 0]
        log_scales = np.log(self.scale[self.scale > 0])
        # A constant row or column is charged for as if it had the average scale.
        jacobian = log_scales @ counts / counts.sum() * self.moments.counts.sum()
        return jacobian + (0 if self.is_shared else np.log(counts).sum())


def fit_scaling(inliers: Observations, axis: int) -> Scaling:
    """Return the scaling by the mean and s.d. of each row or of each column."""
    indices = (inliers.rows, inliers.columns)[axis]
    moments = compute_moments(indices, inliers.values, inliers.shape[axis])
    return Scaling(axis, moments, moments.mean, moments.std)


def select_scaling(
    observations: Observations, mask: Array, max_rank: int
) -> tuple[Scaling, StandardizedData, Model]:
    """Return the plausible scaling that best fits the entries outside `mask`."""

    def standardize(scaling: Scaling) -> StandardizedData:
        variance = 0 if scaling.is_shared else TUNING.offset_prior_variance
        return StandardizedData(scaling.standardize(observations), ~mask, variance)

    scalings = list_scalings(exclude_entries(observations, mask))
    models, energies = zip(
        *[fit_model(standardize(x), max_rank) for x in scalings], strict=True
    )
    best = np.argmin(np.add(energies, [x.compute_cost() for x in scalings]))
    return scalings[best], standardize(scalings[best]), models[best]


def list_scalings(inliers: Observations) -> list[Scaling]:
    """Return the plausible scalings. Ratings on one ordinal scale always share it."""
    by_column = fit_scaling(inliers, COLUMNS)
    center, std = by_column.center, by_column.scale
    j = inliers.columns
    ones = np.ones_like(std)
    scale = std[j].mean() or np.ptp(center) or np.abs(center).max() or 1
    shared = by_column._replace(
        center=center[j].mean() * ones, scale=scale * ones, is_shared=True
    )
    if is_ordinal(inliers) or not std.any():
        return [shared]

    scalings = [by_column]
    # Far apart, the centers would cost a shared scale its precision.
    is_near = np.ptp(center[j]) < scale * TUNING.max_condition / 10
    if is_near and _measure_log_spread(std[j]) < TUNING.max_log_scale_spread:
        scalings.append(shared)
    if _has_row_units(inliers):
        scalings.append(fit_scaling(inliers, ROWS))
    return scalings


def find_dominant_entries(observations: Observations) -> Array:
    """Return the mask of entries that hold nearly all the variance of their variable.

    Such an entry would set the scale on which it is judged, so the first fit omits it,
    unless its record has more of them than typos would explain.
    """
    i, j, y = observations.rows, observations.columns, observations.values
    if _has_row_units(observations):
        i, j = j, i
    count, mean, std = compute_moments(j, y, j.max() + 1)
    limits = np.sqrt(TUNING.dominant_fraction * (count - 1)) * std
    limits[(2 * count < TUNING.min_count) | (std == 0)] = np.inf
    mask = np.abs(y - mean[j]) > limits[j]
    by_chance = 1 + TUNING.typo_fraction * np.bincount(i)
    return mask & (np.bincount(i, mask) <= by_chance)[i]


def _measure_log_spread(scales: Array) -> float:
    """Return the mean absolute deviation of the positive scales' logarithms."""
    logs = np.log(scales[scales > 0])
    return np.mean(np.abs(logs - np.median(logs)))


def _has_row_units(inliers: Observations) -> bool:
    """Return whether long rows differ widely in magnitude, and more than columns do."""
    m, n = inliers.shape
    is_nonzero = ~find_zeros(inliers)
    if is_nonzero.sum() < TUNING.min_count * m:
        return False
    logs = np.log(np.abs(inliers.values[is_nonzero]))
    i, j = inliers.rows[is_nonzero], inliers.columns[is_nonzero]
    row_spread = compute_means(i, logs, m)[i].std()
    column_spread = compute_means(j, logs, n)[j].std()
    return bool(row_spread > max(column_spread, 2 * TUNING.max_log_scale_spread))
