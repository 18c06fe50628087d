"""New rows for an exact fit: least squares in the span of the column factor.

Outliers are removed by backward elimination. A row loses the entry with the largest
studentized residual, and then the next. If its residual sum of squares (RSS) collapses,
those entries were outliers. The contaminated normal of the noisy fit does not apply,
since an exact fit has no noise level.
"""

import numpy as np

from .._core.linalg import make_rng
from .._core.observations import Observations
from ..checks import Array
from .gauss_newton import build_whiteners, solve_rows
from .tuning import ROUNDOFF, SINGLE_ROUNDOFF, TUNING

MAX_OUTLIER_COUNT = 3  # in one row
MIN_DOF = 2  # that the rest of a row must have, to show that it fits
MIN_RSS_RATIO = 1000  # noise alone falls so far about once in that many rows


def project_rows(B: Array, rows: Observations) -> Array:
    """Return `rows` completed in the span of B, with NaN where unidentifiable."""
    scales = np.abs(B).max(axis=1, initial=0)
    divisors = np.where(scales, scales, 1)
    Q = np.linalg.qr(B / divisors[:, None]).Q
    Y = np.nan_to_num(rows.dense()) / divisors
    mask = _drop_outliers(1.0 * rows.mask, Q, Y)
    # An entry is identifiable if the mask recovers it in a random row of the span.
    probe = Q @ make_rng().normal(size=Q.shape[1])
    errors = np.abs(_project(mask, Q, probe) - probe)
    is_free = errors > TUNING.flex_tol * np.linalg.norm(Q, axis=1) + ROUNDOFF
    return np.where(is_free, np.nan, _project(mask, Q, Y) * scales)


def _project(mask: Array, Q: Array, Y: Array) -> Array:
    return solve_rows(mask, Q, mask * Y) @ Q.T


def _drop_outliers(mask: Array, Q: Array, Y: Array) -> Array:
    """Return `mask` with zeros at the outliers of each row of Y."""
    inliers, previous_rss = mask.copy(), 0
    for _ in range(MAX_OUTLIER_COUNT + 1):
        W = build_whiteners(mask, Q)
        variances = 1 - np.einsum("jk,ikl,jl->ij", Q, W @ W.mT, Q, optimize=True)
        squares = mask * (Y - _project(mask, Q, Y)) ** 2
        rss = squares.sum(axis=1)
        threshold = MIN_RSS_RATIO * rss + SINGLE_ROUNDOFF**2 * np.vecdot(mask, Y**2)
        has_dof = np.vecdot(mask, variances).round() >= MIN_DOF
        has_collapsed = has_dof & (previous_rss > threshold)
        inliers[has_collapsed] = mask[has_collapsed]
        scores = squares / variances.clip(TUNING.flex_tol)
        # Of entries that contradict only each other, none can be preferred.
        mask = mask * (scores < (1 - TUNING.flex_tol) * scores.max(axis=1)[:, None])
        previous_rss = rss
    return inliers
