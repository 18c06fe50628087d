"""Variational Bayesian factor analysis with offsets (Ilin and Raiko, 2010).

A standardized entry is

    zᵢⱼ = aᵢᵀbⱼ + rᵢ + cⱼ + noise of variance τⱼ²/wᵢⱼ,

where the weight wᵢⱼ is 1 for an inlier and 0 for an outlier. The first three terms are
the product of (aᵢ, rᵢ, 1) and (bⱼ, 1, cⱼ). Each of those has a Gaussian prior, whose
negligible variance holds the constant at 1, so the offsets need no code of their own.
Variational EM learns both priors and the τⱼ² by minimizing the free energy, the
negative evidence lower bound.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core.linalg import compute_gram_blocks, multiply_blocks
from .._core.observations import Observations
from ..checks import Array
from .tuning import ROUNDOFF
from .variational import Factor, compute_posterior

CONSTANT_VARIANCE = 1e-18

type Pair = tuple[Array, Array]


class StandardizedData:
    """The entries zᵢⱼ and their weights wᵢⱼ."""

    def __init__(
        self, z: Observations, weights: Array, offset_prior_variance: float = 0
    ) -> None:
        self.observations = z
        self.weights = weights
        self.offset_prior_variance = offset_prior_variance  # added to that of the cⱼ
        self.W, self.WZ = z.scatter(1.0 * weights), z.scatter(weights * z.values)
        self.counts = np.bincount(z.columns, weights > 0).clip(1)
        self.sums_of_squares = np.bincount(z.columns, weights * z.values**2)

    def reweight(self, weights: Array) -> StandardizedData:
        return StandardizedData(self.observations, weights, self.offset_prior_variance)


class Model(NamedTuple):
    """The posteriors and the noise variances. The priors are `fit_prior` of those."""

    rows: Factor  # (aᵢ, rᵢ, 1)
    columns: Factor  # (bⱼ, 1, cⱼ)
    noise_variance: Array  # τⱼ²
    converged: bool = False

    @property
    def rank(self) -> int:
        return len(self.rows.mean) - 2

    @property
    def factors(self) -> Pair:
        """The posterior means, with a row for each row and column of the table."""
        return self.rows.mean.T.copy(), self.columns.mean.T.copy()

    def compute_residuals(self, observations: Observations) -> Array:
        return observations.values - observations.sample(*self.factors)

    def factor_variances(self) -> tuple[Pair, Pair]:
        """Return two pairs (F, G) whose products F Gᵀ are posterior variances.

        At entry (i, j), the first is due to row i and the second to column j.
        """
        p, q = np.triu_indices(self.rank + 2)
        multiplicity = np.where(p == q, 1, 2)[:, None]

        def pack(own: Factor, x: Array) -> Pair:
            return own.covariance[p, q].T.copy(), (multiplicity * x[p] * x[q]).T.copy()

        return (
            pack(self.rows, self.columns.mean),
            pack(self.columns, self.rows.mean)[::-1],
        )


def initialize_offsets(m: int, n: int) -> Model:
    """Return a model of rank 0, with zero offsets."""

    def build_factor(size: int, *variances: float) -> Factor:
        means = np.equal(variances, CONSTANT_VARIANCE)[:, None] * np.ones(size)
        return Factor(means, np.diag(variances)[..., None] * np.ones(size))

    rows = build_factor(m, 0.1, CONSTANT_VARIANCE)
    return Model(rows, build_factor(n, CONSTANT_VARIANCE, 1), np.ones(n))


def fit_prior(factor: Factor) -> Pair:
    """Return the covariance and the mean of the mixture of the posteriors."""
    mean = factor.mean.mean(axis=1, keepdims=True)
    covariance = Factor(factor.mean - mean, factor.covariance).compute_second_moment()
    return covariance * (1 + ROUNDOFF * np.eye(len(mean))), mean


def run_em_step(data: StandardizedData, model: Model, omega: float = 1) -> Model:
    """Update the columns, the noise variances and the rows."""
    rows, columns, variance, _ = model
    covariance, mean = fit_prior(columns)
    covariance[-1, -1] += data.offset_prior_variance
    G, h = compute_gram_blocks(data.W.T, *rows), rows.mean @ data.WZ
    columns = compute_posterior(
        columns.mean, G / variance, h / variance, covariance, mean, omega
    )
    rss = _compute_expected_rss(data, columns, G, h)
    variance = variance * (_estimate_noise(rss, data.counts) / variance) ** omega
    return update_rows(data, Model(rows, columns, variance), rows.mean, omega)


def update_rows(
    data: StandardizedData, model: Model, initial_mean: Any = 0, omega: float = 1
) -> Model:
    """Return the model with the posteriors of the rows of `data`, which may be new."""
    rows, (B, covariance), variance, _ = model
    G = compute_gram_blocks(data.W, B / np.sqrt(variance), covariance / variance)
    h = B / variance @ data.WZ.T
    rows = compute_posterior(initial_mean + 0 * h, G, h, *fit_prior(rows), omega)
    return model._replace(rows=rows)


def compute_free_energy(data: StandardizedData, model: Model) -> float:
    """Return the expected negative log-likelihood plus the KL divergences."""
    rows, columns, variance, _ = model
    G, h = compute_gram_blocks(data.W.T, *rows), rows.mean @ data.WZ
    rss = _compute_expected_rss(data, columns, G, h)
    total = np.sum(rss / variance + data.counts * np.log(variance))
    for factor in rows, columns:  # at the best prior only the determinants remain
        log_prior = np.linalg.slogdet(fit_prior(factor)[0])[1]
        total += np.sum(log_prior - np.linalg.slogdet(factor.covariance.T)[1])
    return total / 2


def _compute_expected_rss(
    data: StandardizedData, columns: Factor, G: Array, h: Array
) -> Array:
    """Return each column's expected residual sum of squares, given its G and h."""
    B, covariance = columns
    rss = data.sums_of_squares + np.sum((multiply_blocks(G, B) - 2 * h) * B, axis=0)
    rss += np.sum(G * covariance, axis=(0, 1))
    return np.maximum(rss, ROUNDOFF / 100 * data.counts)


def _estimate_noise(rss: Array, counts: Array) -> Array:
    """Return the noise variances under a scaled inverse-χ² prior (empirical Bayes).

    The prior has more degrees of freedom, the less the columns differ beyond sampling
    error. It keeps a column that is fitted perfectly by chance from dominating.
    """
    pooled = rss.sum() / counts.sum()
    dispersion = (rss / counts / pooled - 1) ** 2 - 2 / counts
    prior_dof = 2 + 2 * counts.sum() / (max(dispersion @ counts, 0) + 2)
    return (rss + prior_dof * pooled) / (counts + prior_dof)
