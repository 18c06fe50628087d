"""NaN marks the entries that are unidentifiable, and no others."""

import numpy as np
import pytest

import mclib
from mclib.completion.gauss_newton import Jacobian
from mclib.completion.identifiability import analyze_jacobian
from tests.completion.exact_tables import (
    SEEDS,
    compute_error,
    find_unidentifiable,
    make_low_rank,
    make_two_blocks,
    read_nonempty,
)

CROSS_BLOCK = np.kron(1 - np.eye(2), np.ones((20, 20))) > 0


def build_jacobian(A, B):
    """A row for every entry of A Bᵀ, observed or not."""
    return np.hstack([np.kron(np.eye(len(A)), B), np.kron(A, np.eye(len(B)))])


def sample_bases(shape, k, rng):
    return [np.linalg.qr(rng.normal(size=(size, k)))[0] for size in shape]


def test_jacobian_solve_is_least_squares():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        table = read_nonempty(make_low_rank(12, 14, p=0.5, seed=seed)[1])
        U, V = sample_bases(table.shape, 2, rng)
        J = build_jacobian(U, V)[table.flat]
        target = rng.normal(size=len(table))
        jacobian = Jacobian(table, U, V)
        nearest = jacobian.apply(jacobian.solve(target, 1e-11, 1000))
        assert nearest == pytest.approx(J @ np.linalg.lstsq(J, target, 1e-10)[0])


@pytest.mark.parametrize("k", [1, 2, 3])
def test_flexes_and_redundancy_match_dense_algebra(k):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        table = read_nonempty(
            make_low_rank(14, 16, p=0.14 * k + 0.02 * (seed % 5), seed=seed)[1]
        )
        U, V = sample_bases(table.shape, k, rng)
        every = build_jacobian(U, V)
        left, values, right = np.linalg.svd(every[table.flat])
        rank = np.sum(values > 1e-10)
        movable = np.linalg.norm(every @ right[rank:].T, axis=1) > 1e-8
        stressed = np.linalg.norm(left[:, rank:], axis=1) > 1e-8
        flexes, redundant = analyze_jacobian(
            table, U * len(U) ** 0.5, V * len(V) ** 0.5
        )
        free = find_unidentifiable(flexes).ravel()
        assert np.all(free >= movable) and np.all(redundant <= stressed)
        assert redundant.sum() >= 0.7 * stressed.sum()
        if k == 1:
            assert np.array_equal(free, movable)


@pytest.mark.parametrize("link_count", [0, 1, 3])
def test_underconnected_blocks_are_nan(link_count):
    for seed in SEEDS:
        M, Y = make_two_blocks(link_count, seed=seed)
        fit = mclib.complete(Y)
        assert (fit.exact, fit.rank, len(fit.undetermined)) == (True, 2, 40)
        assert np.array_equal(np.isnan(fit.filled()), CROSS_BLOCK & np.isnan(Y))
        assert compute_error(fit.filled()[~CROSS_BLOCK], M[~CROSS_BLOCK]) < 1e-9


def test_connected_blocks_are_correct_or_nan():
    """Restarts align the blocks, and all of them fail in about 3% of cases."""
    whole = []
    for seed in range(60):
        M, Y = make_two_blocks(8, half=20 if seed % 10 else 60, seed=seed)
        filled = mclib.complete(Y).filled()
        known = np.isfinite(filled)
        assert compute_error(filled[known], M[known]) < 1e-8
        whole.append(known.all())
    assert np.mean(whole) >= 0.9


def test_ambiguous_connection_is_reported():
    for seed in SEEDS:
        M, Y = make_two_blocks(0, seed=seed)
        # Four equations, quadratic in four unknowns.
        i, j = np.random.default_rng(seed).permuted([range(1, 20)] * 2, axis=1)[:, :4]
        link_count = i + [0, 0, 20, 20], j + [20, 20, 0, 0]
        Y[link_count] = M[link_count]
        fit = mclib.complete(Y)
        assert (
            np.isnan(fit.predict(0, 20)) if fit.exact else len(fit.undetermined) >= 20
        )


def test_blocks_one_entry_short_are_nan():
    for seed in range(10):
        M, Y = make_low_rank(24, 24, 3, 0.9, seed=seed)
        Y[:12, 12:] = Y[12:, :12] = np.nan
        link_count = np.r_[0:4, 12:16], np.r_[12:16, 0:4]
        Y[link_count] = M[link_count]
        assert np.isnan(mclib.complete(Y).filled()[4:12, 16:]).all()


def test_row_needs_exactly_rank_entries():
    for seed in SEEDS:
        M, Y = make_low_rank(r=3, p=0.7, seed=seed)
        Y[8:10] = np.nan
        Y[8, :3] = M[8, :3]
        Y[9, :2] = M[9, :2]
        expected = M.copy()
        expected[9, 2:] = np.nan
        np.testing.assert_allclose(mclib.complete(Y).filled(), expected, atol=1e-7)


def test_column_observed_in_proportional_rows_is_nan():
    for seed in SEEDS:
        M, Y = make_low_rank(p=0.8, seed=seed)
        M[:8] = np.arange(1, 9)[:, None] * M[0]
        Y = np.where(np.isnan(Y), np.nan, M)
        Y[8:, 0] = np.nan
        fit = mclib.complete(Y)
        assert np.isnan(fit.filled()[8:, 0]).all()
        assert compute_error(fit.filled()[:8], M[:8]) < 1e-9
        assert fit.undetermined[["axis", "label"]].values.tolist() == [["column", 0]]


def test_row_observed_in_zero_columns_is_nan():
    Y = np.outer([1.0, 2, 3, 4, 5], [0, 1, 2, 3])
    Y[4, 1:] = np.nan
    assert np.isnan(mclib.complete(Y).filled()[4, 1:]).all()


def test_second_order_flex_is_nan():
    Y = np.outer([1.0, 2, 3, 4, 0, 0, 5], [1, 2, 3, 4, 0, 0, 5])
    Y[6, :4] = Y[:4, 6] = Y[6, 6] = (
        np.nan
    )  # the last row and column are observed only at zeros
    fit = mclib.complete(Y)
    assert fit.exact and np.isnan(fit.predict(6, 6))


@pytest.mark.parametrize("p", [0.1, 0.13, 0.16, 0.2])
def test_exact_fit_near_threshold_is_correct_or_nan(p):
    for seed in SEEDS:
        M, Y = make_low_rank(p=p, seed=seed)
        fit = mclib.complete(Y)
        X = fit.filled()
        assert not fit.exact or np.nanmax(abs(X - M)) < 1e-6
        listed = fit.undetermined
        X[listed.label[listed.axis == "row"].tolist()] = 0
        X[:, listed.label[listed.axis == "column"].tolist()] = 0
        assert not np.isnan(X).any()
