"""The dense and matrix-free spectra, and the classification of critical points."""

from unittest import mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import mclib
from mclib import geometry
from mclib.theory.spectrum import extremes, local


def make_hard_instance(seed):
    """Draw a rectangular, PSD or EDM instance. A third are undersampled."""
    rng = np.random.default_rng(seed)
    r, (m, n) = int(rng.integers(1, 4)), rng.integers(15, 30, size=2)
    oversampling = rng.uniform(0.7, 1) if seed // 3 % 3 == 0 else rng.uniform(2.5, 5)
    condition = rng.choice([None, 1, 10 ** rng.uniform(1, 5)])
    if seed % 3 == 0:
        p = min(1, oversampling * r * (m + n - r) / (m * n))
        instance = mclib.random_rectangular(m, n, r, p, rng, condition)
        return instance.with_c(rng.choice([None, 1, 0.1]), rng.choice([1, 1, 0]))
    p = min(1, 2 * oversampling * r / n)
    if seed % 3 == 1:
        return mclib.random_psd(n, r, p, rng, condition)
    return mclib.random_edm(n, r, p, rng)


def assert_matrix_free_matches_dense(monkeypatch, problem, X):
    dense = mclib.local_spectrum(problem, X)
    with monkeypatch.context() as patch:
        patch.setattr(local, "MAX_DENSE_UNKNOWN_COUNT", 0)
        matrix_free = mclib.local_spectrum(problem, X)
    assert matrix_free.singular == dense.singular
    assert matrix_free.lambda_min == pytest.approx(dense.lambda_min, rel=1e-3, abs=0)
    assert matrix_free.lambda_max == pytest.approx(dense.lambda_max, rel=1e-6)
    return matrix_free


def test_matrix_free_agrees_with_dense(monkeypatch):
    instances = [make_hard_instance(seed) for seed in range(270)]
    singular = [
        assert_matrix_free_matches_dense(monkeypatch, i.problem, i.solution).singular
        for i in instances
    ]
    assert 1 / 3 <= np.mean(singular) < 0.6


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("c", [None, 1, 0.1])
def test_single_null_vector_is_found(seed, c):
    """Two full rank-2 blocks linked by three entries, where four are needed."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(280, 2))
    mask = np.kron(np.eye(2), np.ones((70, 70))) > 0
    mask[[0, 1, 72], [70, 71, 2]] = True
    problem = mclib.Rectangular(np.where(mask, X[:140] @ X[140:].T, np.nan), 2, c)
    assert mclib.local_spectrum(problem, problem.normalise(X)).singular


def test_nonconvergence_raises(monkeypatch):
    monkeypatch.setattr(extremes, "MAX_MATVEC_COUNT", 256)
    X = np.random.default_rng(0).uniform(size=(400, 2)) * [20, 1]
    D = cdist(X, X)
    with pytest.raises(RuntimeError, match="did not converge"):
        mclib.local_spectrum(mclib.EDM(np.where(D < 0.8, D, np.nan), 2), X)


@pytest.mark.parametrize("seed", range(4))
def test_singularity_is_detected_near_solution(seed):
    instance = mclib.random_rectangular(8, 9, 2, 0.4, seed)
    X = instance.solution + 1e-8 * mclib.random_start(instance.problem, seed)
    assert mclib.local_spectrum(instance.problem, X).singular


@pytest.mark.parametrize("kept_columns", [[0, 2], [1], []])
def test_strict_saddles(monkeypatch, kept_columns):
    U = np.linalg.qr(np.random.default_rng(0).normal(size=(20, 3)))[0] * [3, 2, 1]
    problem, X = mclib.PSD(U @ U.T, 3), U * np.isin(range(3), kept_columns)
    assert mclib.classify(problem, X) == "strict saddle"
    if kept_columns:
        omitted = max(s for k, s in enumerate([9, 4, 1]) if k not in kept_columns)
        assert assert_matrix_free_matches_dense(
            monkeypatch, problem, X
        ).lambda_min == pytest.approx(-2 * omitted)


@pytest.mark.parametrize(
    ("n", "kind"), [(5, "strict saddle"), (6, "degenerate"), (7, "minimum")]
)
def test_classify_one_dimensional_fold_over(n, kind):
    truth = np.r_[1.0, -1, np.zeros(n - 2)][:, None]
    problem = mclib.EDM(geometry.K(truth @ truth.T), 1, squared=True)
    assert problem.value(abs(truth)) == pytest.approx(16)
    assert mclib.classify(problem, abs(truth)) == kind
    assert mclib.local_spectrum(problem, abs(truth)).lambda_min == pytest.approx(
        8 * (n - 6)
    )


def test_noncritical_point_raises():
    instance = mclib.random_psd(8, 2, 1, 0)
    with pytest.raises(ValueError, match="not a critical point"):
        mclib.local_spectrum(instance.problem, 1.1 * instance.solution)
    assert (
        mclib.local_spectrum(
            instance.problem, 1.1 * instance.solution, False
        ).lambda_min
        > 0
    )


@pytest.mark.parametrize("size", [10, 150])
@pytest.mark.parametrize("condition", [1, 100])
def test_balanced_condition_number_when_fully_observed(size, condition):
    instance = mclib.random_rectangular(size, size + 5, 2, 1, 0, condition).balanced()
    spectrum = mclib.local_spectrum(instance.problem, instance.solution)
    assert spectrum.condition == pytest.approx(2 * condition, rel=1e-3)


def test_classify_accepts_critical_false():
    instance = mclib.random_psd(8, 2, 1, 0)
    with pytest.raises(ValueError, match="critical=False"):
        mclib.classify(instance.problem, 1.01 * instance.solution)
    assert (
        mclib.classify(instance.problem, 1.01 * instance.solution, False) == "minimum"
    )


@pytest.mark.parametrize("seed", range(3))
def test_undersampled_problem_needs_few_products(seed):
    instance = mclib.random_rectangular(140, 130, 2, 0.02, seed)
    problem, X = instance.problem, instance.solution
    with mock.patch.object(
        problem.data, "adjoint", wraps=problem.data.adjoint
    ) as adjoint:
        result = mclib.local_spectrum(problem, X)
    assert result.singular and adjoint.call_count < 1000
    curvature = np.vdot(result.slowest, problem.hessian(X)(result.slowest))
    assert curvature < 1e-11 * result.lambda_max


@pytest.mark.parametrize("seed", range(12))
def test_dense_extremes_match_full_eigendecomposition(seed):
    instance = make_hard_instance(seed)
    problem = instance.problem
    for X in instance.solution, mclib.random_start(problem, seed):
        values, _ = mclib.hessian_modes(problem, X)
        spectrum = mclib.local_spectrum(problem, X, critical=False)
        curvature = np.vdot(spectrum.slowest, problem.hessian(X)(spectrum.slowest))
        np.testing.assert_allclose(
            [spectrum.lambda_min, curvature, spectrum.lambda_max],
            values[[0, 0, -1]],
            rtol=0,
            atol=2e-12 * abs(values).max(),
        )
