"""The paths that exist for speed are taken, and never change the answer."""

from unittest.mock import create_autospec

import numpy as np
import pytest

import mclib
from mclib.completion import als, identifiability, rank_bounds
from tests.completion.exact_tables import (
    compute_error,
    find_unidentifiable,
    make_low_rank,
    make_two_blocks,
    read_nonempty,
    search_exact,
)

DISABLED = {
    "chord method": (als, "_run_chord_method", lambda _, iterate, *rest: iterate),
    "single precision": (als, "SINGLE_ROUNDOFF", np.inf),
    "certificate": (identifiability, "certify_completability", lambda *_: False),
    "submatrix": (rank_bounds, "has_submatrix_above_rank", lambda *_: False),
    "subsample": (rank_bounds, "subsample_long_axis", lambda table: table),
}


def spy(monkeypatch, module, name):
    original = getattr(module, name)
    mock = create_autospec(original, side_effect=original)
    monkeypatch.setattr(module, name, mock)
    return mock


def generate_tables(seed):
    yield make_low_rank(300, 200, 3, 0.25, condition=30, seed=seed)[1]
    yield make_low_rank(400, 10, 2, 0.5, seed=seed)[1]
    yield make_low_rank(10, 400, 2, 0.5, seed=seed)[1]
    yield make_low_rank(400, 10, 2, 0.8, noise=0.1, seed=seed)[1]
    yield make_two_blocks(3, seed=seed)[1]
    spike = np.outer(np.arange(1.0, 31), np.arange(1.0, 31))
    spike[0, 0] = -999
    spike[5 + seed, 9] = np.nan
    yield spike


def solve(Y):
    """Return the rank, and the table with NaN where it is unidentifiable."""
    result = search_exact(Y)
    if result is None:
        return None, 0
    free = find_unidentifiable(result.flexes)
    return result.A.shape[1], np.where(free, np.nan, result.A @ result.B.T)


@pytest.mark.parametrize("path", DISABLED)
def test_fast_path_does_not_change_result(path, monkeypatch):
    inputs = [Y for seed in range(2) for Y in generate_tables(seed)]
    expected = [solve(Y) for Y in inputs]
    monkeypatch.setattr(*DISABLED[path])
    for Y, (rank, X) in zip(inputs, expected, strict=True):
        slow_rank, slow_X = solve(Y)
        assert slow_rank == rank
        np.testing.assert_allclose(slow_X, X, atol=1e-6)


@pytest.mark.parametrize("condition, max_iterations", [(1, 2.5), (100, 10)])
def test_plentiful_entries_take_few_full_iterations(
    condition, max_iterations, monkeypatch
):
    iterations = spy(monkeypatch, als, "_update_factors")
    half_steps = spy(monkeypatch, als, "multiply_blocks")
    full_tests = spy(monkeypatch, identifiability, "analyze_jacobian")
    seeds = range(5)
    for seed in seeds:
        M, Y = make_low_rank(500, 500, 5, 0.1, condition=condition, seed=seed)
        assert compute_error(mclib.complete(Y).filled(), M) < 1e-8
    assert iterations.call_count <= max_iterations * len(seeds)
    assert half_steps.call_count <= 24 * len(seeds)
    assert not full_tests.called


@pytest.mark.parametrize("shape", [(200, 10), (10, 200), (2800, 28), (20_000, 30)])
def test_narrow_noisy_table_is_refuted_without_iterating(shape, monkeypatch):
    iterations = spy(monkeypatch, als, "_update_factors")
    for seed in range(3):
        assert (
            search_exact(make_low_rank(*shape, 3, 0.8, noise=0.3, seed=seed)[1]) is None
        )
    assert not iterations.called


@pytest.mark.parametrize("shape", [(5000, 30), (30, 5000)])
def test_long_noisy_table_is_subsampled(shape, monkeypatch):
    iterations = spy(monkeypatch, als, "_update_factors")
    assert search_exact(make_low_rank(*shape, 3, 0.3, noise=0.3)[1]) is None
    swept = {call.args[0].shape for call in iterations.call_args_list}
    assert [sorted(shape) for shape in swept] == [[30, 300]]


@pytest.mark.parametrize("r, p, condition", [(3, 0.3, 1), (40, 0.7, 300)])
def test_failing_search_is_short(r, p, condition, monkeypatch):
    iterations = spy(monkeypatch, als, "_update_factors")
    for seed in range(5):
        Y = make_low_rank(150, 40, r, p, 0.001 * condition**-1, condition, seed)[1]
        assert search_exact(Y) is None
    assert iterations.call_count <= 5 * 45


def test_failing_search_of_a_smooth_picture_is_short(monkeypatch):
    iterations = spy(monkeypatch, als, "_update_factors")
    picture = mclib.datasets.camera().reshape(128, 4, 128, 4).mean(axis=(1, 3))
    for seed in range(3):
        missing = np.random.default_rng(seed).random(picture.shape) < 0.3
        assert search_exact(np.where(missing, np.nan, picture)) is None
    assert iterations.call_count <= 3 * 60


def test_submatrix_never_refutes_true_rank():
    refuted = 0
    for seed in range(100):
        r = 1 + seed % 5
        table = read_nonempty(
            make_low_rank(30, 12, r, 0.8, seed=seed)[1].astype(np.float32)
        )
        assert not rank_bounds.has_submatrix_above_rank(table, r)
        refuted += rank_bounds.has_submatrix_above_rank(table, r - 1)
    assert refuted == 100


def test_certificate_agrees_with_jacobian_rank():
    rng = np.random.default_rng(0)
    proved = 0
    for trial in range(240):
        k = 1 + trial % 3
        mask = rng.random((12, 14)) < rng.uniform(0.3, 1)
        mask[:6, 7:] &= rng.random((6, 7)) < trial % 2 + 0.05
        mask[6:, :7] &= rng.random((6, 7)) < trial % 2 + 0.05
        A, B = (
            np.linalg.qr(rng.normal(size=(size, k))).Q * size**0.5 for size in (12, 14)
        )
        table = mclib.io.read_table(np.where(mask, 1.0, np.nan))
        if identifiability.certify_completability(table, A, B):
            J = np.hstack([np.kron(np.eye(12), B), np.kron(A, np.eye(14))])
            assert np.linalg.matrix_rank(J[mask.ravel()]) == k * (26 - k)
            proved += 1
    assert proved > 40


def test_uneven_ratings_need_no_high_rank_or_full_test(monkeypatch):
    iterations = spy(monkeypatch, als, "_update_factors")
    full_tests = spy(monkeypatch, identifiability, "analyze_jacobian")
    for seed in range(3):
        rng = np.random.default_rng(seed)
        probability = np.outer(
            rng.lognormal(size=300), rng.lognormal(-5.5, 2, size=2000)
        )
        stars = rng.integers(1, 6, probability.shape)
        Y = np.where(rng.random(probability.shape) < probability, stars, np.nan)
        assert search_exact(Y) is None
    assert all(len(call.args[1].mean) <= 8 for call in iterations.call_args_list)
    assert not full_tests.called


def test_gauss_newton_saves_iterations_when_sparse(monkeypatch):
    iterations = spy(monkeypatch, als, "_update_factors")
    result = [search_exact(make_low_rank(p=0.2, seed=seed)[1]) for seed in range(10)]
    assert all(result) and iterations.call_count <= 300


def test_failed_gauss_newton_is_not_repeated(monkeypatch):
    calls = spy(monkeypatch, als, "run_gauss_newton")
    assert search_exact(make_low_rank(120, 90, 3, 0.1, noise=1e-4)[1]) is None
    assert 1 <= calls.call_count <= 2
