"""The exact search finds the true rank, and calls nothing else exact."""

import numpy as np
import pytest

import mclib
from mclib.completion.gauss_newton import run_gauss_newton
from tests.completion.exact_tables import (
    SEEDS,
    compute_error,
    make_low_rank,
    read_nonempty,
    sample_entries,
    search_exact,
)


def assert_recovered(Y, M, rank, tol=1e-7, stated_rank=None):
    fit = mclib.complete(Y, stated_rank)
    assert (fit.exact, fit.converged, fit.rank) == (True, True, rank)
    assert compute_error(fit.filled(), M) < tol


@pytest.mark.parametrize(
    "m, n, r, p, condition, seeds",
    [
        (30, 40, 2, 0.5, 1, 20),
        (300, 16, 3, 0.8, 10, 20),
        (16, 300, 3, 0.8, 10, 20),
        (80, 80, 15, 0.7, 1, 5),
        (500, 400, 4, 0.1, 1, 5),
        (400, 400, 5, 0.05, 10, 2),
        (500, 400, 4, 0.1, 1e5, 5),
        (300, 200, 4, 0.15, 1e5, 20),
        (200, 150, 5, 0.25, 1e4, 20),
        (60, 40, 3, 0.5, 1e6, 20),
        (600, 24, 4, 0.7, 1e5, 20),
    ],
)
def test_recovers_matrix_and_rank(m, n, r, p, condition, seeds):
    for seed in range(seeds):
        M, Y = make_low_rank(m, n, r, p, condition=condition, seed=seed)
        assert_recovered(Y, M, r)


@pytest.mark.parametrize("condition", [10, 1e5])
def test_recovers_at_low_oversampling(condition):
    recovered = 0
    for seed in range(6):
        oversampling = 1.5
        M, Y = make_low_rank(120, 120, 3, oversampling * 0.05, 0, condition, seed)
        result = search_exact(Y)
        if result is not None and result.A.shape[1] == 3:
            recovered += np.median(abs(result.A @ result.B.T - M)) < 1e-8
    assert recovered >= 5


@pytest.mark.parametrize("rank", [2, 3, 10, 30])
def test_excess_rank_is_lowered(rank):
    for seed in range(5):
        M, Y = make_low_rank(seed=seed)
        assert_recovered(Y, M, 2, tol=1e-10, stated_rank=rank)


def test_insufficient_rank_is_not_exact():
    assert not mclib.complete(make_low_rank(r=4, p=0.8)[1], 2).exact


def test_single_precision_is_exact():
    for seed in SEEDS:
        M, Y = make_low_rank(seed=seed)
        assert_recovered(Y.astype(np.float32), M, 2, tol=1e-6)


def test_mixed_units_and_offsets_are_exact():
    units = np.geomspace(1e-6, 1e6, 20)
    for seed in SEEDS:
        M, Y = make_low_rank(100, 20, 2, 0.7, seed=seed)
        fit = mclib.complete((Y + 100) * units)
        assert (fit.exact, fit.rank) == (True, 3)
        assert compute_error(fit.filled() / units - 100, M) < 1e-7


@pytest.mark.parametrize("factor", [1e-200, 1e-9, 1e9, -1e200])
def test_scale_equivariance(factor):
    M, Y = make_low_rank()
    result = search_exact(Y * factor)
    assert compute_error(result.A @ (result.B / factor).T, M) < 1e-10


def test_block_indicator_matrix_is_exact():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        M = 1.0 * np.equal.outer(np.arange(80) % 4, np.arange(80) % 4)
        assert_recovered(sample_entries(M, 0.7, rng), M, 4)


@pytest.mark.parametrize(
    "table, expected",
    [
        ([[1, 2], [2, 4], [3, np.nan]], 6),
        ([[0, 0], [0, np.nan]], 0),
        ([[7, 7, 7], [7, 7, 7], [7, 7, np.nan]], 7),
        ([[1, 2, 3], [1, 2, 3], [1, 2, 3], [2, 4, np.nan]], 6),
        ([[5]], 5),
    ],
)
def test_tiny_tables(table, expected):
    fit = mclib.complete(table)
    assert fit.filled()[-1, -1] == pytest.approx(expected)


@pytest.mark.parametrize("shape, r", [((3, 2), 1), ((3, 3), 1), ((4, 4), 2)])
def test_tiny_table_with_one_missing_entry(shape, r):
    for seed in SEEDS:
        M, Y = make_low_rank(*shape, r, 1, seed=seed)
        Y[-1, -1] = np.nan
        assert_recovered(Y, M, r)


@pytest.mark.parametrize("r", [1, 2, 3])
def test_zero_residual_dof_requires_stated_rank(r):
    for seed in SEEDS:
        M, Y = make_low_rank(r + 1, r + 1, r, 1, seed=seed)
        Y[-1, -1] = np.nan
        assert mclib.complete(Y, r).predict(r, r) == pytest.approx(M[-1, -1])
        assert search_exact(Y) is None


@pytest.mark.parametrize(
    "m, n, r, p, noise",
    [
        (30, 40, 0, 0.15, 1),
        (150, 4, 0, 0.5, 1),
        (60, 50, 0, 0.5, 1),
        (8, 6, 2, 0.7, 0.1),
        (120, 90, 3, 0.4, 1e-5),
    ],
)
def test_noise_is_not_exact(m, n, r, p, noise):
    for seed in SEEDS:
        assert search_exact(make_low_rank(m, n, r, p, noise, seed=seed)[1]) is None


@pytest.mark.parametrize("shape", [(100, 20), (30, 8), (40, 60)])
@pytest.mark.parametrize("fraction", [0.003, 0.02, 0.1])
def test_sparse_indicators_are_not_exact(shape, fraction):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        Y = sample_entries(1.0 * (rng.random(shape) < fraction), 0.8, rng)
        Y[0, :2] = 1, np.nan
        Y[1, 0] = np.nan
        assert search_exact(Y) is None


@pytest.mark.parametrize("exception_count", [1, 3, 20])
def test_nearly_constant_ratings_are_not_exact(exception_count):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        Y = sample_entries(np.full((60, 80), 5.0), 0.15, rng)
        Y.flat[rng.choice(np.flatnonzero(Y == 5), exception_count, replace=False)] = 4
        assert search_exact(Y) is None


@pytest.mark.parametrize("shape, p, seeds", [((30, 40), 0.5, 10), ((200, 150), 0.4, 3)])
def test_outlier_gets_no_component(shape, p, seeds):
    for seed in range(seeds):
        _, Y = make_low_rank(*shape, 3, p, seed=seed)
        Y[3, 4] = -999
        assert search_exact(Y) is None


def test_one_varying_column_is_not_exact():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        M = np.tile(np.arange(1.0, 7), (50, 1))
        M[:, 2] = rng.normal(size=50)
        assert search_exact(sample_entries(M, 0.8, rng)) is None


@pytest.mark.parametrize("offsets", [[1e4, 0, 0, 0, 0, 0], [1e9] * 6])
def test_offsets_do_not_mask_noise(offsets):
    for seed in SEEDS:
        assert (
            search_exact(make_low_rank(200, 6, 1, 0.8, 0.3, seed=seed)[1] + offsets)
            is None
        )


def test_huge_row_does_not_mask_noise():
    for seed in SEEDS:
        M, Y = make_low_rank(40, 10, 1, 0.8, 0.3, seed=seed)
        Y[0] = 1e10 * M[0]
        assert search_exact(Y) is None


@pytest.mark.parametrize("p", [0.8, 0.98])
@pytest.mark.parametrize("weights", [[0, 0, 0, 0, 1], [1, 1, 1, 1, 1]])
def test_duplicate_or_derived_column_is_not_exact(weights, p):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        M = make_low_rank(200, 5, 2, 1, noise=0.3, seed=seed)[1]
        Y = sample_entries(np.column_stack([M, M @ weights]), p, rng)
        Y[0, :2] = np.nan
        assert search_exact(Y) is None


def test_high_rank_is_exact_only_if_identifiable():
    for seed in range(5):
        M = make_low_rank(30, 3, 3, seed=seed)[0]
        total = np.column_stack([M, M.sum(axis=1)])
        repeat = np.column_stack([M, M[:, 2]])
        missing = np.eye(30, 4, dtype=bool)
        assert_recovered(np.where(missing, np.nan, total), total, 3)
        assert search_exact(np.where(missing, np.nan, repeat)) is None


@pytest.mark.parametrize("stated_rank", [False, True])
def test_small_high_rank_table_is_recovered(stated_rank):
    recovered = 0
    for seed in SEEDS:
        rank = 5 + seed % 4
        M, Y = make_low_rank(16, 20, rank, rank * (36 - rank) / 320 + 0.15, seed=seed)
        recovered += (
            compute_error(mclib.complete(Y, rank if stated_rank else None).filled(), M)
            < 1e-6
        )
    assert recovered >= 17  # the odd draw has a row with fewer entries than the rank


def test_gauss_newton_does_not_diverge():
    # Rank 1 is approached only at infinity.
    observations = read_nonempty([[0, 1], [1, np.nan]])
    iterate = run_gauss_newton(observations, np.array([[0.5], [1]]), 1e-12)
    assert abs(iterate.A @ iterate.B.T).max() < 1000
