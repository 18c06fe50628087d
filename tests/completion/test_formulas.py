"""The solver's formulas, each against a literal computation."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from mclib._core import robust
from mclib.completion import factor_analysis as fa
from mclib.completion import kernel_prior
from mclib.completion.column_statistics import compute_medians, find_levels
from mclib.completion.outliers import compute_loo_residuals
from mclib.completion.rank_selection import fit_model
from mclib.completion.variational import Factor
from mclib.io import read_table
from tests.completion.noisy_tables import make_low_rank, mask_entries


def fit_weighted(seed, iteration_count=0):
    rng = np.random.default_rng(seed)
    Y = make_low_rank(rng, 40, 25, 2, noise=0.5)[1] + rng.normal(size=(40, 1))
    observations = read_table(Y)
    data = fa.StandardizedData(observations, rng.uniform(0.3, 1, len(observations)))
    model = fit_model(data, 2)[0]
    for _ in range(iteration_count):
        model = fa.run_em_step(data, model)
    return data, model


def test_row_update_is_posterior():
    data, model = fit_weighted(0)
    z = data.observations
    rows = fa.update_rows(data, model).rows
    covariance, mean = fa.fit_prior(model.rows)
    precision = np.linalg.inv(covariance[:3, :3])
    for i in range(0, 40, 7):
        G, h = precision, precision @ mean[:3, 0]
        for k in np.flatnonzero(z.rows == i):
            j = z.columns[k]
            v = model.columns.mean[:, j]  # (b, 1, c)
            moments = np.outer(v, v) + model.columns.covariance[..., j]
            w = data.weights[k] / model.noise_variance[j]
            G = G + w * moments[:3, :3]
            h = h + w * (z.values[k] * v[:3] - moments[3, :3])
        assert np.allclose(rows.covariance[:3, :3, i], np.linalg.inv(G))
        assert np.allclose(rows.mean[:, i], [*np.linalg.solve(G, h), 1])


@pytest.mark.parametrize("noise", [1e-7, 1])
def test_offset_regressors_stay_constant(noise):
    Y = make_low_rank(np.random.default_rng(0), 40, 25, 2, noise)[1]
    observations = read_table(Y + np.arange(25) / 25)
    data = fa.StandardizedData(observations, np.ones(len(observations)))
    model = fit_model(data, 2)[0]
    for _ in range(300):
        model = fa.run_em_step(data, model, 1.5)
    A, B = model.factors
    assert np.r_[A[:, -1], B[:, -2]] == pytest.approx(1, abs=1e-8)


def test_free_energy_matches_monte_carlo():
    data, model = fit_weighted(0)
    z, rng = data.observations, np.random.default_rng(1)
    energy, samples = 0, []
    for factor, free in zip(model[:2], ([0, 1, 2], [0, 1, 3]), strict=True):
        factor = factor.transform(np.eye(4)[free])
        covariance, mean = fa.fit_prior(factor)
        p = stats.multivariate_normal(mean[:, 0], covariance)
        samples.append([])
        for mean, covariance in zip(factor.mean.T, factor.covariance.T, strict=True):
            q = stats.multivariate_normal(mean, covariance)
            x = q.rvs(2000, rng)
            energy += np.mean(q.logpdf(x) - p.logpdf(x))
            samples[-1].append(x)
    a, b = np.array(samples[0])[z.rows], np.array(samples[1])[z.columns]
    values = np.vecdot(a[..., :2], b[..., :2]) + a[..., 2] + b[..., 2]
    squares = np.mean((z.values[:, None] - values) ** 2, axis=1)
    noise = model.noise_variance[z.columns]
    energy += np.sum(data.weights * squares / noise + np.log(noise)) / 2
    assert fa.compute_free_energy(data, model) == pytest.approx(energy, abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_converged_factors_minimize_free_energy(seed):
    data, model = fit_weighted(seed, iteration_count=100)
    minimum = fa.compute_free_energy(data, model)
    rng = np.random.default_rng(seed)
    for side in "rows", "columns":
        mean, covariance = getattr(model, side)
        step = 0.1 * rng.normal(size=mean.shape) * np.sqrt(covariance.diagonal().T)
        for sign in 1, -1:
            for factor in (
                Factor(mean + sign * step, covariance),
                Factor(mean, covariance * (1 + sign / 20)),
            ):
                perturbed = model._replace(**{side: factor})
                assert fa.compute_free_energy(data, perturbed) > minimum


def test_loo_residuals_match_refitting():
    data, model = fit_weighted(0)
    model = model._replace(
        columns=Factor(model.columns.mean, 0 * model.columns.covariance)
    )

    def compute(data):
        return np.array(compute_loo_residuals(data, fa.update_rows(data, model)))

    expected = compute(data)
    indices = np.arange(len(data.weights))
    for k in indices[::50]:
        without = data.reweight(data.weights * (indices != k))
        assert np.allclose(compute(without)[:, k], expected[:, k])


def condition_mixture(z, centers, K):
    """Return the conditional mean of z under an equal mixture of Gaussians."""
    o = ~np.isnan(z)
    weights = stats.multivariate_normal(z[o], K[o][:, o]).pdf(centers[:, o])
    means = centers + (z[o] - centers[:, o]) @ np.linalg.solve(K[o][:, o], K[o])
    return weights @ means / weights.sum()


def test_mixture_matches_conditioning_each_kernel():
    rng = np.random.default_rng(0)
    Z = mask_entries(rng, rng.normal(size=(40, 25)), 0.7)
    mixture = kernel_prior.Mixture(rng.normal(size=(40, 25)), np.eye(25) + 0.5)
    without_own = mixture.condition(Z, np.arange(40))[0]
    with_own, S = mixture.condition(Z)
    K, covariances = mixture.covariance, []
    for i, z in enumerate(Z):
        others = np.delete(mixture.means, i, axis=0)
        assert np.allclose(without_own[i], condition_mixture(z, others, K), atol=1e-4)
        assert np.allclose(with_own[i], condition_mixture(z, *mixture), atol=1e-4)
        o = ~np.isnan(z)
        covariances.append(K - K[:, o] @ np.linalg.solve(K[o][:, o], K[o]))
    assert np.allclose(S, np.mean(covariances, axis=0))


def test_inlier_probability_is_bayes_rule():
    residuals = np.linspace(0, 12, 9)
    normal = 0.99 * stats.norm(0, 2).pdf(residuals)
    result = robust.compute_inlier_probability(residuals**2, 4, 50)
    assert np.allclose(result, normal / (normal + 0.01 / 50))
    student = 0.99 * stats.t(3, 0, 2).pdf(residuals)
    result = robust.compute_student_inlier_log_odds(residuals**2, 4, 50, 0.01, 3)
    assert np.allclose(expit(result), student / (student + 0.01 / 50))


def test_levels_ignore_roundoff():
    values = np.array([3, 7, 1, 1 + 1e-13, 7, 1.5])
    counts, extremes = find_levels(np.array([0, 1, 0, 0, 1, 0]), values)
    assert counts.tolist() == [3, 1] and extremes.tolist() == [[1, 7], [3, 7]]


def test_group_medians_match_numpy():
    rng = np.random.default_rng(0)
    groups, values = rng.geometric(0.1, 500), rng.normal(size=500)
    expected = [
        np.median(values[groups == k]) if k in groups else 0 for k in range(200)
    ]
    assert compute_medians(groups, values, 200) == pytest.approx(expected)
