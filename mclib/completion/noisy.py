"""The statistical fit, for a table that no low rank reproduces.

1. Exclude codes for a missing value (`sentinels`).
2. Fit the factor model to the inliers (`factor_analysis`), on the best scaling
   (`scaling`) and at the best rank (`rank_selection`).
3. Judge every entry by its leave-one-out residual (`outliers`). If the outliers change,
   go to 2.
4. Refine a narrow table's predictions with a kernel density prior (`kernel_prior`), or
   allow for weakly connected blocks (`blocks`).
5. Keep the predictions within each column's bounds (`bounds`).
"""

from copy import copy
from dataclasses import replace

import numpy as np

from .._core.observations import Observations, exclude_entries
from ..checks import Array
from .blocks import find_generic_flexes, has_blocks, run_multistart
from .bounds import Bounds, clip_softly
from .column_statistics import find_zeros
from .factor_analysis import Model, StandardizedData, update_rows
from .identifiability import find_offset_flexes
from .kernel_prior import KernelPrior
from .outliers import OutlierModel, compute_loo_residuals
from .rank_selection import run_em
from .scaling import ROWS, find_dominant_entries, fit_scaling, select_scaling
from .sentinels import find_sentinels, match_sentinels
from .tuning import ROUNDOFF, TUNING
from .variational import compute_entries


class NoisyEstimate:
    """The posterior of every entry of a table that has no empty row or column."""

    data: StandardizedData
    models: list[Model]  # the plausible local optima, best first

    def __init__(
        self, observations: Observations, max_rank: int, limits: Array
    ) -> None:
        m, n = observations.shape
        self.flexes = find_offset_flexes(observations)
        self.sentinels = find_sentinels(observations)
        self.sentinels[:, ~np.isnan(limits[0])] = np.nan
        mask = self.outlier_mask = match_sentinels(observations, self.sentinels)
        mask[~mask] = self._fit_robustly(exclude_entries(observations, mask), max_rank)
        inliers = exclude_entries(observations, mask)

        self.block_flexes = None
        if self.models[0].rank and has_blocks(self.data):
            self.models = run_multistart(self.data, self.models[0])
            self.block_flexes = find_generic_flexes(inliers, self.models[0])
        self.rank, self.converged = self.models[0].rank, self.models[0].converged
        self.noise_variance = noise = self.models[0].noise_variance
        i, j = inliers.rows, inliers.columns
        self.bounds = Bounds(
            inliers, self.scaling.get_scale(i, j) * noise[j] ** 0.5, limits
        )
        loo = self._infer_rows(is_fitted=True)
        model = self.models[0]
        self.factors = self.scaling.unstandardize_factors(*model.factors)

        # Whether a full covariance matrix can be estimated and afforded.
        self.is_narrow = (
            1 < n <= min(m / 2, TUNING.max_dense_column_count)
            and 4 * len(inliers) >= m * n
            and not self.block_flexes
            and noise.mean() * TUNING.max_condition > 1
        )
        self.kernel_prior = None
        self.error_ratios = np.ones(n)
        if self.is_narrow:
            Z = self.densify()
            prior = KernelPrior(Z, model, [self.densify(x) for x in loo])
            if prior.error_ratios.mean() < 1 - TUNING.min_stacking_gain:
                self.kernel_prior, self.error_ratios = prior, prior.error_ratios
                self.refined = prior.impute(Z, model, prior.own_kernels)

    def predict(self, i: Array, j: Array) -> Array:
        """Return the imputed values of the entries (i, j)."""
        return self.summarize(i, j)[0]

    def summarize(self, i: Array, j: Array) -> tuple[Array, Array, Array, Array]:
        """Return the predictions, their s.d., and their lower and upper limits."""
        z, own, joint = self.compute_moments(i, j)
        noise, ratios = self.noise_variance[j], self.error_ratios[j]
        scale = self.scaling.get_scale(i, j)
        stds = scale * np.sqrt((own + noise) * ratios * self.row_dispersions[i] + joint)
        means = self.scaling.unstandardize(z, i, j)
        low, high = self.bounds.select(means, stds, j)
        width = TUNING.bound_softness * scale * np.sqrt(noise * ratios)
        return clip_softly(means, low, high, width), stds, low, high

    def compute_moments(self, i: Array, j: Array) -> tuple[Array, Array, Array]:
        """Return standardized means, their variances, and what moving blocks add."""
        fits = [compute_entries(*model.factors, i, j) for model in self.models]
        z = self.refined[i, j] if self.kernel_prior else np.mean(fits, axis=0)
        of_rows, of_columns = (compute_entries(*x, i, j) for x in self.variance_factors)
        joint = np.var(fits, axis=0)
        if self.block_flexes:  # such an entry may be wrong by the whole signal
            is_free = self.block_flexes.is_unidentifiable(i, j)
            joint += is_free * (1 - self.noise_variance[j]).clip(0)
        return z, np.maximum(of_rows + of_columns, 0), joint

    def predict_rows(self, rows: Observations) -> Array:
        """Return every entry of new rows, with everything about the columns fixed."""
        m, n = rows.shape
        rows = exclude_entries(rows, match_sentinels(rows, self.sentinels))
        new = copy(self)
        new.block_flexes = None
        if self.scaling.axis == ROWS:
            new.scaling = fit_scaling(rows, ROWS)
        z = new.scaling.standardize(rows)
        is_exempt = (rows.values == 0) & self.has_zeros[rows.columns]
        mask = self.outlier_model.detect(z, self.models[0], is_exempt)
        new.data = StandardizedData(z, ~mask)
        new._infer_rows(is_fitted=False)
        if self.kernel_prior:
            new.refined = self.kernel_prior.impute(new.densify(), new.models[0])
        return new.predict(np.arange(m)[:, None], np.arange(n))

    def densify(self, values: Array | None = None) -> Array:
        """Return the standardized inliers, or their `values`, with NaN elsewhere."""
        z = self.data.observations
        values = z.values if values is None else values
        return replace(z, values=np.where(self.data.weights, values, np.nan)).dense()

    def _fit_robustly(self, observations: Observations, max_rank: int) -> Array:
        """Fit the inliers and detect the outliers in turn, and return their mask."""
        j = observations.columns
        # A zero that repeats in its column is data, however far it is from the rest.
        is_zero = find_zeros(observations)
        self.has_zeros = np.bincount(j, is_zero) >= TUNING.min_repeats
        mask = find_dominant_entries(observations)
        for _ in range(2 * TUNING.outlier_iterations):
            self.scaling, data, model = select_scaling(observations, mask, max_rank)
            self.outlier_model = OutlierModel(data, model, is_zero & self.has_zeros[j])
            previous, mask = mask, self.outlier_model.mask
            mask &= (np.bincount(j, ~mask) > 0)[j]  # no column may be left empty
            # A change with a small part of every column's sums of squares needs only a
            # warm start, not a new scaling and rank.
            z = data.observations
            sizes = z.values, model.compute_residuals(z)
            signs = 2 * (mask != previous) - data.weights
            if np.max([np.bincount(j, signs * x**2) for x in sizes]) <= 0:
                break
        self.data = data.reweight(~mask)
        self.models = [run_em(self.data, model) if np.any(mask != previous) else model]
        return mask

    def _infer_rows(self, is_fitted: bool) -> tuple[Array, Array]:
        """Set the rows' posteriors, and return the LOO residuals and variances."""
        data = self.data
        self.models = [update_rows(data, model) for model in self.models]
        residuals, variances, _ = compute_loo_residuals(data, self.models[0], is_fitted)
        self.variance_factors = self.models[0].factor_variances()
        # As in a multivariate Student t, a row with large residuals has large errors.
        z, dof = data.observations, TUNING.min_count
        squares = data.weights * residuals**2 / variances
        if is_fitted:
            self.dispersion = squares.sum() / data.weights.sum() + ROUNDOFF
        chi_squared = np.bincount(z.rows, squares / self.dispersion, z.shape[0])
        self.row_dispersions = (dof + chi_squared) / (dof + data.W.sum(axis=1))
        return residuals, variances
