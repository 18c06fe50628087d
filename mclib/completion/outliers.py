"""Cellwise outlier detection, with the contaminated model of `mclib._core.robust`.

Each entry is judged by its studentized leave-one-out residual. Outliers that are still
in the fit would mask one another, so the residuals come from an M-estimate with Huber's
weights. EM then learns the fraction of outliers, and each column's inlier tail.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax, stdtr, stdtrit

from .._core import robust
from .._core.observations import Observations
from ..checks import Array
from .column_statistics import compute_maxima, compute_medians
from .factor_analysis import Model, StandardizedData, run_em_step, update_rows
from .tuning import ROUNDOFF, TUNING

TAIL_START = 2  # smaller studentized residuals are inliers, and only counted
DOFS = np.array(TUNING.inlier_dofs)
# These give each Student t the median absolute value of a standard normal.
T_SCALES = robust.MAD_NORMAL_CONSTANT / stdtrit(DOFS, 0.75)


class LeaveOneOut(NamedTuple):
    """Each entry's residual in the fit without it, and two variances of that."""

    residuals: Array
    variances: Array
    noise_variances: Array  # the part that no other entry could explain


def compute_loo_residuals(
    data: StandardizedData, model: Model, is_fitted: bool = True
) -> LeaveOneOut:
    """Return the leave-one-out residuals e/(1 − leverage), and their variances.

    An entry has leverage on its row and, if the row was fitted, on its column. The
    larger is used: compounding them overshoots where a component fits one entry.
    """
    z = data.observations
    noise = model.noise_variance[z.columns]
    of_rows, of_columns = (z.sample(*pair) for pair in model.factor_variances())
    precisions = data.weights / noise
    row_complement = (1 - precisions * of_rows).clip(ROUNDOFF)
    # The columns' covariances are half an iteration old, so their leverage may pass 1.
    limit = TUNING.max_leverage * is_fitted
    column_complement = 1 - (precisions * of_columns).clip(max=limit)
    return LeaveOneOut(
        model.compute_residuals(z) / np.minimum(row_complement, column_complement),
        noise + of_rows / row_complement + of_columns / column_complement,
        noise,
    )


class OutlierModel:
    """The distribution of each column's inliers, and of outliers.

    `mask` marks the outliers of `data`, which never include those that are exempt.
    """

    scale: Array  # the residuals' robust s.d., over the factor model's

    def __init__(self, data: StandardizedData, model: Model, is_exempt: Array) -> None:
        z = data.observations
        j, n = z.columns, z.shape[1]
        self.center = compute_medians(j, z.values, n)
        is_untied = abs(z.values - self.center[j]) > ROUNDOFF**0.5
        self.tie_fractions = (np.bincount(j, ~is_untied) - 1).clip(0) / np.bincount(j)
        self.spread = compute_medians(
            j[is_untied], abs(z.values - self.center[j])[is_untied], n
        )
        self.pooling = TUNING.min_count / (TUNING.min_count + data.counts)
        loo = self._run_huber(data, model, is_exempt)

        # A relation that is exact in most rows does not make outliers of the others.
        self.scale = self.scale.clip(TUNING.min_residual_scale)
        scores = self._studentize(z, loo, is_exempt)[0]
        self._fit_tails(j, scores)
        mask = self._classify(j, scores)
        deviations = ~mask * (z.values - self.center[j])
        self.extents = np.array([compute_maxima(j, x * deviations, n) for x in (-1, 1)])
        self.mask = mask & ~self._is_supported(z, loo)

    def detect(self, z: Observations, model: Model, is_exempt: Array) -> Array:
        """Return the mask of outliers in new rows, each of which is judged alone."""
        weights = np.ones(len(z))
        for _ in range(TUNING.outlier_iterations + 1):
            data = StandardizedData(z, weights)
            loo = compute_loo_residuals(data, update_rows(data, model), is_fitted=False)
            scores, weights = self._studentize(z, loo, is_exempt)
        return self._classify(z.columns, scores) & ~self._is_supported(z, loo)

    def _run_huber(
        self, data: StandardizedData, model: Model, is_exempt: Array
    ) -> LeaveOneOut:
        """Reweight and refit until the weights settle, and return the residuals."""
        z = data.observations
        tolerances = data.counts * (1 - self.pooling) ** 2  # stricter in a short column
        for remaining in range(TUNING.outlier_iterations, -1, -1):
            loo = compute_loo_residuals(data, model)
            self._fit_scales(z.columns, loo, model)
            scores, weights = self._studentize(z, loo, is_exempt)
            changes = abs(weights - data.weights) * scores**2 * (data.weights > 0)
            if not remaining or np.all(np.bincount(z.columns, changes) < tolerances):
                break
            data = data.reweight(weights)
            model = run_em_step(data, run_em_step(data, update_rows(data, model)))
        return loo

    def _fit_scales(self, j: Array, loo: LeaveOneOut, model: Model) -> None:
        """Center the residuals in place, and measure their size in each column.

        A short column's estimates are pooled with the whole table's.
        """
        residuals, variances, _ = loo
        pooling, n = self.pooling, len(self.pooling)
        residuals -= ((1 - pooling) * compute_medians(j, residuals, n))[j]
        ratios = abs(residuals) / np.sqrt(variances) / robust.MAD_NORMAL_CONSTANT
        stds = np.sqrt(model.noise_variance)
        own, typical = compute_medians(j, ratios, n), np.median(ratios * stds[j]) / stds
        self.scale = own ** (1 - pooling) * typical**pooling + ROUNDOFF
        # Ties make a larger residual ordinary, and so do kinks in a smooth series.
        kink = TUNING.max_kink_ratio * np.median(abs(residuals))
        kinks = np.minimum(TUNING.negligible_residual * self.spread, kink)
        self.min_variance = self.tie_fractions * self.spread**2 + kinks**2

    def _studentize(
        self, z: Observations, loo: LeaveOneOut, is_exempt: Array
    ) -> tuple[Array, Array]:
        """Return the absolute studentized residuals, and weights that cap them at δ.

        The noise is taken to grow with the prediction's distance from the center, so
        that a large entry is an inlier if the rest of its row predicts a large one.
        A long row whose residuals are mostly large has a noise level of its own.
        """
        i, j = z.rows, z.columns
        residuals, variances, noise = loo
        distances = (z.values - residuals - self.center[j]) / TAIL_START
        expected = self.scale[j] ** 2 * variances * (1 + distances**2)
        scores = ~is_exempt * abs(residuals) / np.sqrt(expected + self.min_variance[j])
        counts = np.bincount(i)
        ratios = compute_medians(i, scores, len(counts)).clip(1)
        scores /= (ratios ** (counts / (counts + TUNING.min_count)))[i]
        huber = robust.compute_huber_weights(scores, TUNING.huber_delta) ** 2
        return scores, huber / (huber + (1 - huber) * variances / noise)

    def _fit_tails(self, j: Array, scores: Array) -> None:
        """Estimate each column's posterior over `DOFS`, and the outlier fraction."""
        is_tail = scores > TAIL_START
        log_central = np.log(2 * stdtr(DOFS, TAIL_START / T_SCALES) - 1)
        censored = np.outer(np.bincount(j, ~is_tail), log_central)
        self.fraction = robust.PRIOR_OUTLIER_FRACTION
        prior = np.ones(len(DOFS))
        for _ in range(3 * TUNING.outlier_iterations):
            log_odds = self._compute_log_odds(scores[is_tail])
            log_posterior = censored + np.log(prior)
            np.add.at(log_posterior, j[is_tail], np.logaddexp(0, log_odds))
            self.dof_weights = posterior = softmax(log_posterior, axis=1)
            prior = posterior.sum(axis=0) + TUNING.pseudocount
            # One is subtracted so that no outlier is the evidence for itself.
            count = max(np.vdot(posterior[j[is_tail]], expit(-log_odds)) - 1, 0)
            self.fraction = (count + TUNING.pseudocount) / len(scores)

    def _compute_log_odds(self, scores: Array) -> Array:
        """Return each score's log odds of being an inlier, under each of `DOFS`.

        An outlier's magnitude is log-uniform, so its density is inverse to its score.
        """
        scores = scores[:, None]
        outlier_range = 2 * TUNING.outlier_log_range * scores
        return robust.compute_student_inlier_log_odds(
            scores**2, T_SCALES**2, outlier_range, self.fraction, DOFS
        )

    def _classify(self, j: Array, scores: Array) -> Array:
        """Return the mask of the scores that are more probably outliers than not."""
        mask = scores > TAIL_START
        probabilities = expit(self._compute_log_odds(scores[mask]))
        mask[mask] = 2 * np.vecdot(self.dof_weights[j[mask]], probabilities) < 1
        return mask

    def _is_supported(self, z: Observations, loo: LeaveOneOut) -> Array:
        """Return the mask of entries among the inliers' values that their rows allow.

        The rows' Gaussian prior makes a minority group look extreme, wherever the
        entries that would identify a row as its member are missing.
        """
        below, above = self.extents[:, z.columns] / TUNING.improvement_ratio**2
        deviations = z.values - self.center[z.columns]
        is_open = loo.variances > loo.noise_variances + TUNING.min_residual_scale**2
        return is_open & (-below <= deviations) & (deviations <= above)
