"""Prediction intervals, the holdout set and the list of undetermined rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mclib
from mclib import io
from mclib.completion.holdout import sample_holdout_mask
from mclib.completion.prediction_intervals import (
    compute_conformal_quantile,
    compute_endpoints,
)
from tests.completion.noisy_tables import make_low_rank, mask_entries

SEEDS = range(10)


def make_noisy(rng, m=100, n=24, r=2, noise=0.1):
    return make_low_rank(rng, m, n, r, noise, missing_fraction=0)[1]


def compute_coverage(fit, X, Y, level=0.9):
    low, high = fit.interval(level)
    return np.mean(((low <= X) & (high >= X))[np.isnan(Y)])


def get_listed(fit, axis):
    return set(fit.undetermined.query("axis == @axis").label)


def sample_truncation(rng, m, n):
    stops = np.where(rng.random(m) < 0.25, rng.integers(n // 3, n, m), n)
    return np.arange(n) >= stops[:, None]


def make_block_chain(rng, blocks, link_count):
    """Return complete blocks of 25 × 12, each linked to the next by few entries."""
    X = make_noisy(rng, 25 * blocks, 12 * blocks)
    of_row, of_column = np.indices(X.shape) // np.reshape([25, 12], (2, 1, 1))
    observed = of_row == of_column
    for k in range(blocks - 1):
        between = np.flatnonzero(of_row + of_column == 2 * k + 1)
        between = between[abs(of_row - of_column).flat[between] == 1]
        observed.flat[rng.choice(between, link_count, replace=False)] = True
    return X, np.where(observed, X, np.nan)


def mask_unlisted(fit, shape):
    cells = np.ones(shape, bool)
    cells[list(get_listed(fit, "row"))] = False
    cells[:, list(get_listed(fit, "column"))] = False
    return cells


def test_coverage_for_any_tail():
    result = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        noise = rng.standard_t(5, (100, 24)) if seed % 2 else rng.random((100, 24))
        X = make_noisy(rng, noise=0) + 0.2 * noise
        Y = mask_entries(rng, X, 0.3)
        fit = mclib.complete(Y)
        result.append([compute_coverage(fit, X, Y, level) for level in (0.5, 0.9)])
    assert np.mean(result, axis=0) == pytest.approx([0.5, 0.9], abs=0.025)
    assert np.abs(np.subtract(result, [0.5, 0.9])).max() < 0.08


@pytest.mark.parametrize("order", ["series in rows", "series in columns"])
def test_truncated_series_coverage(order):
    covered, ratios = [], []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(60, 20)).cumsum(axis=1).cumsum(axis=1)
        X += 0.05 * rng.normal(size=X.shape)
        Y = np.where(sample_truncation(rng, *X.shape), np.nan, X)
        if order == "series in columns":
            X, Y = X.T, Y.T
        fit = mclib.complete(Y)
        rmse = np.sqrt(np.mean((fit.filled() - X)[np.isnan(Y)] ** 2))
        ratios.append(fit.held_out().iloc[0, 0] / rmse)
        covered.append(compute_coverage(fit, X, Y))
    assert 0.82 < np.mean(covered) < 0.96
    assert 0.67 < np.median(ratios) < 1.5


def test_variances_match_errors():
    squares = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X = make_noisy(rng, 40, 40, 3)
        Y = mask_entries(rng, X, 0.6)
        fit = mclib.complete(Y)
        ratios = (fit.filled() - X) / fit._estimate.summarize(np.c_[:40], np.r_[:40])[1]
        squares.append(np.mean(ratios[np.isnan(Y)] ** 2))
    assert np.mean(squares) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "table", [[[1, 2, 5], [2, np.nan, 1]], [[1, np.nan, 0], [1, 0, 0]]]
)
def test_tiny_table_has_infinite_interval(table):
    fit = mclib.complete(table)
    low, high = fit.interval(0.9, *np.nonzero(np.isnan(table)))
    assert (low, high) == (-np.inf, np.inf)
    assert "Typical imputation error: unknown" in repr(fit)
    assert list(fit.undetermined.reason) == ["too few entries to show a spread"]


def test_short_column_coverage():
    covered = {1: [], 2: []}
    for seed in range(20):
        X = make_noisy(np.random.default_rng(seed), 30, 6) * 10.0 ** np.arange(6)
        for entries, result in covered.items():
            Y = X.copy()
            Y[entries:, 0] = np.nan
            result.append(compute_coverage(mclib.complete(Y), X, Y))
    assert min(covered[1]) == 1 and np.mean(covered[2]) > 0.8


def test_constant_column_interval():
    Y = make_noisy(np.random.default_rng(0), 30, 6) * 10.0 ** np.arange(6)
    Y[:, 0] = np.r_[[0.1] * 20, [np.nan] * 10]
    fit = mclib.complete(Y)
    assert fit.interval(0.9, 25, 0) == pytest.approx((0.1, 0.1))
    assert fit.interval(0.99, 25, 0) == (-np.inf, np.inf)
    assert "Typical" not in repr(fit) and fit.undetermined.empty


def test_only_sparse_rows_and_columns_are_listed():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        Y = mask_entries(rng, make_noisy(rng, r=3, noise=0.03), 0.2)
        assert mclib.complete(Y).undetermined.empty
        Y[5] = np.r_[0.5, [np.nan] * 23]
        Y[:, 7] = np.r_[0.5, [np.nan] * 99]
        fit = mclib.complete(Y)
        assert (get_listed(fit, "row"), get_listed(fit, "column")) == ({5}, {7})


def test_summary_needs_no_refit():
    rng = np.random.default_rng(0)
    fit = mclib.complete(mask_entries(rng, make_noisy(rng, noise=0.2), 0.2))
    typical = float(repr(fit).split("Typical imputation error: ")[1].split(",")[0])
    assert 0.2 <= typical < 0.24 and "_calibration" not in vars(fit)
    assert "Typical" not in repr(mclib.complete(make_noisy(rng)))


def test_pairs_match_tables():
    rng = np.random.default_rng(0)
    Y = pd.DataFrame(mask_entries(rng, make_noisy(rng), 0.3)).rename(
        columns="c{}".format
    )
    Y.loc[3] = np.nan
    fit = mclib.complete(Y)
    low, high = fit.interval()
    pairs = fit.interval(0.9, Y.index.to_numpy()[:, None], Y.columns)
    for end, by_pairs in zip((low, high), pairs, strict=True):
        assert np.allclose(end, by_pairs, equal_nan=True)
        pd.testing.assert_frame_equal(end.where(Y.notna()), Y)
        pd.testing.assert_frame_equal(end.isna(), fit.filled().isna())
    missing = Y.isna() & low.notna()
    assert ((low < fit.filled()) & (fit.filled() < high)).equals(missing)
    assert np.isnan(fit.interval(0.9, 0, "other", unknown="nan")).all()
    widths = [np.nansum(fit.interval(p)[1] - low) for p in (0.5, 0.99, 1 - 1e-6)]
    assert np.all(np.diff(widths) > 0) and np.isfinite(widths).all()


def test_huge_table_gives_pairs_only():
    rng = np.random.default_rng(0)
    Y = mask_entries(rng, make_noisy(rng), 0.3)
    i, j = np.nonzero(np.isfinite(Y))
    fit = mclib.complete(sparse.coo_array((Y[i, j], (i, j)), shape=(10**5, 10**5)))
    low, high = fit.interval(0.9, *np.nonzero(np.isnan(Y)))
    assert np.all(low < high)
    with pytest.raises(MemoryError, match="give rows and columns"):
        fit.interval()


def test_exact_fit_has_zero_width():
    fit = mclib.complete([[1, 2], [2, 4], [3, np.nan], [np.nan, np.nan]])
    for end in fit.interval():
        assert np.array_equal(end, fit.filled(), equal_nan=True)


def test_tiny_tables_have_intervals():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        shape = rng.integers(2, 7, 2)
        X = rng.normal(size=shape) if seed % 2 else rng.integers(0, 2, shape)
        Y = mask_entries(rng, X, 0.2)
        fit = mclib.complete(Y)
        assert repr(fit)
        low, high = fit.interval()
        for end in low, high:
            assert np.array_equal(np.isnan(end), np.isnan(fit.filled()))
        assert fit.exact or not np.any((high - low < 0.01)[np.isnan(Y)])


@pytest.mark.parametrize("level", [0, 1, 90, -0.1, np.nan, "0.9", None])
def test_invalid_level(level):
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        mclib.complete([[1, 2], [2, np.nan]]).interval(level)


def test_rows_require_columns():
    with pytest.raises(ValueError, match="rows and columns must both"):
        mclib.complete([[1, 2], [2, np.nan]]).interval(0.9, rows=[0])


def sample_holdout(missing, fraction, rng):
    table = io.read_table(np.where(missing, np.nan, 1))
    hidden = np.zeros(missing.shape, bool)
    hidden[~missing] = sample_holdout_mask(table, fraction, rng)
    return hidden


def test_holdout_copies_missingness_pattern():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        missing = sample_truncation(rng, 200, 30)
        hidden = sample_holdout(missing, 0.2, rng)
        assert np.all(np.diff(1 * (hidden | missing)) >= 0)  # the series only stop
        assert 0.1 < hidden[:, -1].sum() / np.sum(~missing[:, -1]) < 0.35

        missing = rng.random((200, 100)) < 0.9
        left = np.sum(~missing & ~sample_holdout(missing, 0.2, rng), axis=1)
        assert np.mean(left) > 7.5 and np.quantile(left, 0.1) >= 4

        hidden = sample_holdout(np.zeros((50, 20), bool), 0.3, rng)
        assert hidden.sum() == 300


def test_intervals_survive_trials_that_overstate_their_errors():
    X = make_noisy(np.random.default_rng(0))
    Y = mask_entries(np.random.default_rng(1), X, 0.3)
    estimate = mclib.complete(Y)._estimate
    result = pd.DataFrame({"complete": np.full(99, 0.1), "std": 100.0})
    i, j = np.nonzero(np.isnan(Y))
    low, high = (compute_endpoints(estimate, result, 0.99, x, i, j) for x in (-1, 1))
    assert np.mean((low <= X[i, j]) & (X[i, j] <= high)) > 0.7


def test_conformal_quantile_is_order_statistic():
    result = pd.DataFrame({"complete": -np.arange(1.0, 20), "std": 2.0})
    assert compute_conformal_quantile(result, 0.89) == 9
    assert compute_conformal_quantile(result, 0.91) == 9.5
    assert compute_conformal_quantile(result, 0.96) > 9.5


@pytest.mark.parametrize("blocks, link_count", [(2, 1), (3, 10)])
def test_weakly_connected_blocks_are_listed_and_covered(blocks, link_count):
    coverages = []
    for seed in SEEDS:
        X, Y = make_block_chain(np.random.default_rng(seed), blocks, link_count)
        fit = mclib.complete(Y)
        is_wrong = abs(fit.filled() - X) > 1  # ten times the noise
        assert np.mean(is_wrong & mask_unlisted(fit, X.shape)) < 0.01
        coverages.append(compute_coverage(fit, X, Y))
    assert np.mean(coverages) > 0.8


def test_blocks_with_fewer_links_than_parameters_are_listed():
    """The prior alone would align them, with standard errors as small as the noise."""
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X = (make_noisy(rng, 50, 16, 1, 0.01) + 3) * rng.lognormal(size=16)
        observed = np.equal.outer(np.arange(50) < 20, np.arange(16) < 8)
        observed[[0, 1, 49], [8, 9, 0]] = True
        fit = mclib.complete(np.where(observed, X, np.nan))
        assert not np.any(mask_unlisted(fit, X.shape) & ~observed)


def test_well_connected_blocks_are_not_listed():
    for seed in range(3):
        X, Y = make_block_chain(np.random.default_rng(seed), blocks=2, link_count=30)
        fit = mclib.complete(Y)
        assert fit.undetermined.empty and abs(fit.filled() - X).max() < 1
