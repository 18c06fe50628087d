"""A kernel density prior on whole rows, for tables with few columns.

EM fits a full covariance Σ, with the factor model's as its prior. Let fₗ be the imputed
rows, measured from the mean, and S their average conditional covariance. At bandwidth
θ, kernel l is Gaussian with mean √(1 − θ) fₗ and covariance θΣ + (1 − θ)S. A row is
imputed by its conditional mean under the mixture of the other rows' kernels. So θ = 1
is the Gaussian itself, and a small θ follows clusters and curves.

Each column then stacks the predictions of the factor model, the Gaussian and the
kernels, with the convex weights of least leave-one-out error (Wolpert, 1992).
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from .._core.linalg import make_rng
from ..checks import Array
from .factor_analysis import Model, fit_prior
from .tuning import ROUNDOFF, SINGLE_ROUNDOFF, TUNING

CHUNK_SIZE = 2**18  # floats in a temporary array, which then stays in the cache
MAX_EM_SIZE = 2**22  # rows times squared columns, in the sample that is fitted


class Mixture(NamedTuple):
    """Equally weighted Gaussians with one covariance, for a standardized row."""

    means: Array  # a row for each
    covariance: Array

    def condition(
        self, Z: Array, own_kernels: Array | int = -1, row_weights: Array | int = 1
    ) -> tuple[Array, Array]:
        """Return the rows' conditional means, and their average conditional covariance.

        A row omits its own kernel, which would count its entries twice, unless that
        index is −1. The covariance is within a kernel.
        """
        m, n = Z.shape
        means, K = (
            self.means,
            (self.covariance + self.covariance.T) / 2,
        )  # or EM is unstable
        own_kernels, row_weights, _ = np.broadcast_arrays(
            own_kernels, row_weights, Z.T[0]
        )
        # A kernel's log-likelihood is zᵀQc − cᵀQc/2, for its mean c.
        p, q = np.triu_indices(n)
        products = means[:, p] * means[:, q] * np.where(p == q, -0.5, -1)
        features = np.hstack([means, products], dtype=np.float32).T
        is_observed = ~np.isnan(Z)
        patterns = is_observed @ 2 ** np.arange(n, dtype=np.uint64)
        F, total = np.nan_to_num(Z), np.zeros((n, n))
        chunk_count = 1 + m * max(K.size, len(means)) // CHUNK_SIZE
        for rows in np.array_split(np.argsort(patterns), chunk_count):
            # Q inverts K on the observed columns, once for each missingness pattern.
            _, first, inverse = np.unique(patterns[rows], True, True)
            mask = is_observed[rows[first], None] & is_observed[rows[first], :, None]
            Q = (np.linalg.inv(np.where(mask, K, np.eye(n))) * mask)[inverse]
            center = means
            if len(means) > 1:
                terms = np.hstack([np.matvec(Q, F[rows]), Q[:, p, q]], dtype=np.float32)
                center = _average(terms @ features, means, own_kernels[rows])
            F[rows] = center + np.matvec(Q, F[rows] - center) @ K
            total += Q.T @ row_weights[rows]
        return F, K - K @ total @ K / row_weights.sum()


def fit_gaussian(
    Z: Array, model: Model, row_weights: Array, iteration_count: int
) -> Mixture:
    """Run weighted EM, with an inverse Wishart prior centered on the factor model.

    The `row_weights` sum to 1.
    """
    m, n = Z.shape
    B = model.columns.mean
    covariance, mean = fit_prior(model.rows)
    prior = B.T @ covariance @ B + np.diag(model.noise_variance)
    gaussian = Mixture(mean.T @ B, prior)
    for _ in range(iteration_count):
        F, S = gaussian.condition(Z, row_weights=row_weights)
        mean = row_weights @ F
        covariance = (F - mean).T * row_weights @ (F - mean) + S
        covariance += n / (n + 2 * m) * (prior - covariance)
        covariance += 10 * SINGLE_ROUNDOFF * np.eye(n)  # keeps it positive definite
        gaussian = Mixture(mean[None], covariance)
    return gaussian


class KernelPrior:
    """The Gaussian and the kernels, and each column's stacking weights.

    `loo` holds the factor model's leave-one-out residuals and their variances, in the
    layout of Z. Errors are studentized, or a few sparse rows would decide the weights.
    """

    def __init__(self, Z: Array, model: Model, loo: list[Array]) -> None:
        m, n = Z.shape
        rng = make_rng()
        sample = rng.permutation(m)[: MAX_EM_SIZE // n**2]
        self.gaussian = mean, covariance = fit_gaussian(
            Z[sample],
            model,
            np.full(len(sample), 1 / len(sample)),
            TUNING.em_iterations,
        )
        # The most complete rows make the sharpest kernels.
        is_missing = np.isnan(Z[sample])
        order = np.argsort(is_missing.sum(axis=1), stable=True)
        chosen = sample[order[: TUNING.sample_size]]
        self.own_kernels = np.full(m, -1)
        self.own_kernels[chosen] = range(len(chosen))
        F, S = self.gaussian.condition(Z[chosen])
        t = TUNING.bandwidth
        means = mean + (1 - t) ** 0.5 * (F - mean)
        self.kernels = Mixture(means, t * covariance + (1 - t) * S)

        # Hide about equally many entries of each column, each in a copy of its row.
        i, j = np.nonzero(~is_missing)
        k = np.argsort(rng.random(len(j)) * np.bincount(j)[j])[: TUNING.sample_size]
        i, j = sample[i[k]], j[k]
        is_hidden = np.eye(n, dtype=bool)[j]
        predictions = self._predict(
            np.where(is_hidden, np.nan, Z[i]), self.own_kernels[i]
        )
        # A row's leverage is about n/m on Σ, against rank/m on the factor model.
        optimism = 1 - (n - model.rank) / len(sample)
        residuals, variances = (x[i, j] for x in loo)
        errors = np.c_[residuals * optimism, (Z[i] - predictions)[:, is_hidden].T]
        errors /= np.sqrt(variances)[:, None]
        results = [_stack(errors[j == column]) for column in range(n)]
        # The ratios are of the stacked squared error to the factor model's.
        self.weights, self.error_ratios = map(np.array, zip(*results, strict=True))

    def impute(self, Z: Array, model: Model, own_kernels: Array | int = -1) -> Array:
        """Return the stacked predictions for the rows Z of `model`."""
        fitted = model.rows.mean.T @ model.columns.mean
        return np.vecdot(
            np.dstack([fitted, *self._predict(Z, own_kernels)]), self.weights
        )

    def _predict(self, Z: Array, own_kernels: Array | int) -> list[Array]:
        return [x.condition(Z, own_kernels)[0] for x in (self.gaussian, self.kernels)]


def _average(logits: Array, values: Array, omitted: Array) -> Array:
    """Return softmax(`logits`) @ `values`, without the `omitted` index of each row."""
    logits[omitted >= 0, omitted[omitted >= 0]] = -np.inf
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(np.maximum(logits, -60, out=logits), out=logits)  # avoids slow subnormals
    sums = logits @ np.hstack([values, np.ones((len(values), 1))], dtype=np.float32)
    return sums[:, :-1] / sums[:, -1:]


def _stack(errors: Array) -> tuple[Array, float]:
    """Return the convex weights of least squared error, and its ratio to the first's.

    A small ridge makes the weights unique, and so continuous in the data.
    """
    k = errors.shape[1]
    errors = errors / (np.linalg.norm(errors, axis=0).min() + ROUNDOFF)
    design = np.vstack([errors, 0.1 * np.eye(k), np.ones(k)])
    weights = nnls(design, np.eye(1, len(design), len(design) - 1)[0])[0]
    weights /= weights.sum()
    norms = np.linalg.norm([errors @ weights, errors[:, 0]], axis=1) + ROUNDOFF
    return weights, (norms[0] / norms[1]) ** 2
