"""The contaminated normal model of `mclib._core.robust`, fitted to the residuals.

An inlier's standard deviation is affine in its length, since some instruments have a
relative error. It decides the outliers and the covariance, but not the weights of
least squares, which follow the user's `sigma` alone.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import KDTree
from scipy.special import chdtrc

from .._core.robust import (
    MAD_NORMAL_CONSTANT,
    PRIOR_OUTLIER_FRACTION,
    compute_inlier_probability,
)
from ..checks import Array
from .network import TINY, Network
from .settings import (
    EXACT_TOL,
    MAX_INLIER_Z,
    MIN_BIAS_Z,
    MIN_RELATIVE_STD,
    MODEL_ERROR,
    OUTLIER_RANGE,
    REFINEMENT_STEPS,
    SAMPLE_SIZE,
    SIGNIFICANCE,
    VISIBLE_BIAS_FRACTION,
)


class Fit(NamedTuple):
    """A configuration, with the noise model that its residuals imply."""

    X: Array
    residuals: Array
    std: Array  # Of each range, if it is an inlier.
    inlier_probability: Array

    @property
    def inliers(self) -> Array:
        return self.inlier_probability > 1 / 2

    @property
    def cost(self) -> float:
        return compute_range_costs(self.residuals, self.std).sum()

    @property
    def is_exact(self) -> bool:
        return bool(abs(self.residuals).max() < EXACT_TOL)


def evaluate_fit(network: Network, X: Array) -> Fit:
    """Estimate the noise model by EM on a sample of the residuals at X."""
    lengths = network.compute_lengths(X)
    residuals = lengths - network.ranges
    stride = 1 + len(lengths) // SAMPLE_SIZE
    errors = residuals[::stride] / network.scales[::stride]
    design = np.vander(lengths[::stride], 2)
    min_std = network.sigma + EXACT_TOL
    # Most rounded ranges can be met exactly, as on a line. The rest are no outliers.
    if abs(errors).max() > min_std:
        min_std = max(min_std, network.resolution / 12**0.5)
    # The median absolute residual, less one small residual per unknown.
    level = (1 + np.clip(network.unknown_count / len(lengths), 0, 1)) / 2
    line = np.r_[0, np.quantile(abs(errors), level) / MAD_NORMAL_CONSTANT + min_std]
    for _ in range(REFINEMENT_STEPS):
        weights = weigh_ranges(errors, design @ line)
        # Regress the absolute error on the length, then scale to the chi-squared.
        line = nnls(design * weights[:, None], weights * abs(errors))[0]
        line[1] = max(line[1], MIN_RELATIVE_STD * line.sum() + TINY)
        # Two degrees of freedom fewer give the variance's posterior mean.
        dof = max(weights.sum() - network.unknown_count / stride - 2, 1)
        line *= np.sqrt(weights @ (errors / (design @ line)) ** 2 / dof)
        line[1] = max(line[1], min_std)
    if chdtrc(dof + 2, weights @ (errors / min_std) ** 2) > SIGNIFICANCE:
        line[:] = 0, min_std  # The known noise explains the residuals.
    std = (line[0] * lengths + line[1]) * network.scales
    return Fit(X, residuals, std, weigh_ranges(residuals, std))


def weigh_ranges(residuals: Array, std: Array) -> Array:
    """Return each range's posterior inlier probability.

    It is 1 for a residual that is small beside the median range. Otherwise a map with
    slight model error, such as a flat one of a sphere, would be cut to relieve it.
    """
    weights = np.ones(len(residuals))
    tested = np.flatnonzero(abs(residuals) > 2 * std)
    magnitudes, std = abs(residuals[tested]), std[tested]
    weights[tested] = np.maximum(
        compute_inlier_probability(magnitudes**2, std**2, OUTLIER_RANGE),
        magnitudes < np.minimum(MAX_INLIER_Z * std, MODEL_ERROR),
    )
    return weights


def compute_range_costs(residuals: Array, std: Array) -> Array:
    """Return each range's negative log-likelihood."""
    density = np.exp(-((residuals / std) ** 2) / 2) / (np.sqrt(2 * np.pi) * std)
    return -np.log(density + PRIOR_OUTLIER_FRACTION / OUTLIER_RANGE)


def estimate_shared_variance(network: Network, fit: Fit) -> float:
    """Estimate the variance of an error that a node's ranges have in common.

    The statistic is the mean product of two residuals: from a node to another, and to
    that one's nearest neighbour. It counts only if significant. The fit absorbs most
    of a shared error, so it is scaled up.
    """
    residuals = network.graph.copy()
    residuals.data = (fit.residuals * fit.inliers)[network.C.indices]
    nodes, nearest = KDTree(fit.X).query(fit.X, 2)[1].T
    products = (residuals[nodes] * residuals[nearest]).data
    # Mutual nearest neighbours give each product twice.
    threshold = MIN_BIAS_Z * (2 * products @ products) ** 0.5
    if products.sum() <= threshold:
        return 0
    return products.mean() / VISIBLE_BIAS_FRACTION
