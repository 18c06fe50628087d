"""The outlier model of both solvers: the contaminated normal.

An inlier is Gaussian about its true value. An outlier is uniform over a wide range
and carries no information. The E-step gives each measurement's posterior inlier
probability. `locate` uses those probabilities as weights, and `complete` rounds them.
The loss is not convex, so Huber's weights supply the initial fit. Where the inliers
themselves may be heavy-tailed, as in a table's columns, they follow Student's t.
"""

import numpy as np
from scipy.special import betaln, expit

from ..checks import Array

PRIOR_OUTLIER_FRACTION = 0.01
MAD_NORMAL_CONSTANT = 0.6745  # Φ⁻¹(0.75), the median of |z| for a standard normal z


def compute_inlier_probability(
    squared_residuals: Array,
    variance: Array | float,
    outlier_range: Array | float,
    outlier_fraction: Array | float = PRIOR_OUTLIER_FRACTION,
) -> Array:
    """Return each measurement's posterior inlier probability (the E-step).

    Inlier residuals are normal with the given `variance`. Outliers have the density
    1 / `outlier_range` and the prior probability `outlier_fraction`.
    """
    log_inlier = -(squared_residuals / variance + np.log(2 * np.pi * variance)) / 2
    log_prior_odds = np.log((1 - outlier_fraction) / outlier_fraction)
    return expit(log_prior_odds + log_inlier + np.log(outlier_range))


def compute_student_inlier_log_odds(
    squared_residuals: Array,
    squared_scale: Array | float,
    outlier_range: Array | float,
    outlier_fraction: float,
    dof: Array | float,
) -> Array:
    """Return the posterior log odds of being an inlier, for Student t inliers.

    As `dof` grows this tends to the logit of `compute_inlier_probability`.
    """
    variance = dof * squared_scale
    log_inlier = -(dof + 1) / 2 * np.log1p(squared_residuals / variance)
    log_inlier -= betaln(dof / 2, 1 / 2) + np.log(variance) / 2
    log_prior_odds = np.log((1 - outlier_fraction) / outlier_fraction)
    return log_prior_odds + log_inlier + np.log(outlier_range)


def compute_huber_weights(residuals: Array, delta: Array | float) -> Array:
    """Return the IRLS weights min(1, `delta` / |`residuals`|) of Huber's loss."""
    return delta / np.maximum(np.abs(residuals), delta)
