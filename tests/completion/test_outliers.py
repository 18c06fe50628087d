"""Outliers and sentinels are excluded, and genuine extremes are not."""

from itertools import cycle

import numpy as np
import pandas as pd
import pytest

import mclib
from tests.completion.noisy_tables import (
    compute_error,
    compute_fit_error,
    generate_cases,
    make_low_rank,
    mask_entries,
)

CORRUPTIONS = {
    "code": lambda y: -999,
    "decimal": lambda y: 10 * y,
    "sign": lambda y: -y,
}


def corrupt(rng, Y, kind, fraction):
    """Return the table with outliers, and with NaN in their place."""
    observed = np.flatnonzero(~np.isnan(Y))
    indices = rng.choice(observed, max(1, int(fraction * len(observed))), replace=False)
    corrupted, without = Y.copy(), Y.copy()
    corrupted.flat[indices] = CORRUPTIONS[kind](Y.flat[indices])
    without.flat[indices] = np.nan
    return corrupted, without


@pytest.mark.parametrize("kind", CORRUPTIONS)
@pytest.mark.parametrize("fraction", [0, 0.02])
def test_outliers_are_listed_and_harmless(kind, fraction):
    for rng, m, n, r in generate_cases():
        M, Y = (X + 10 for X in make_low_rank(rng, m, n, r))
        corrupted, without = corrupt(rng, Y, kind, fraction)
        fit = mclib.complete(corrupted)
        result = fit.suspects
        outliers = np.argwhere(np.isnan(without) & ~np.isnan(Y))
        assert set(map(tuple, outliers)) <= set(
            zip(result.row, result.column, strict=True)
        )
        assert len(result) <= len(outliers) + 2
        assert np.allclose(result.expected, M[result.row, result.column], atol=1)
        assert np.array_equal(fit.filled()[result.row, result.column], result.given)
        assert compute_error(fit.filled(), M, Y) < 1.2 * compute_fit_error(M, Y)


@pytest.mark.parametrize("kind", ["decimal", "sign"])
def test_in_range_outliers_are_found(kind):
    ratios = []
    for rng, m, n, r in generate_cases([(120, 24, 3), (200, 20, 2), (24, 150, 2)]):
        M, Y = make_low_rank(rng, m, n, r)
        filled = mclib.complete(corrupt(rng, Y, kind, 0.02)[0]).filled()
        ratios.append(compute_error(filled, M, Y) / compute_fit_error(M, Y))
    assert np.sum(np.less(ratios, 1.2)) >= 18 and max(ratios) < 2


def test_outliers_in_mixed_units_and_ratings():
    for rng, m, n, r in generate_cases([(150, 12, 2)]):
        Y = make_low_rank(rng, m, n, r)[1]
        Y[:, :4] = np.clip(np.round(3 + Y[:, :4]), 1, 5)
        Y[:, 4:] = (Y[:, 4:] + 10) * 10.0 ** rng.integers(-3, 2, n - 4)
        corrupted = corrupt(rng, Y, "code", 0.02)[0]
        fit = mclib.complete(corrupted)
        assert np.sum(fit.suspects.given == -999) == np.sum(corrupted == -999)
        assert fit.filled()[np.isnan(Y)].min() >= 0


def test_exact_table_with_outliers():
    shapes = (40, 30, 2), (80, 16, 1), (20, 60, 2), (30, 30, 1)
    for kind, (rng, m, n, r) in zip(cycle(CORRUPTIONS), generate_cases(shapes)):
        M, Y = make_low_rank(rng, m, n, r, noise=0)
        corrupted, without = corrupt(rng, Y, kind, 0.005)
        fit = mclib.complete(corrupted)
        assert (fit.exact, fit.rank) == (True, r) and compute_error(
            fit.filled(), M, Y
        ) < 1e-8
        assert len(fit.suspects) == np.isnan(without).sum() - np.isnan(Y).sum()


def test_suspects_are_labeled_and_summarized():
    M, Y = make_low_rank(np.random.default_rng(0), 60, 12, 2)
    Y[7, 4] = -999
    fit = mclib.complete(pd.DataFrame(Y, range(100, 160), list("abcdefghijkl")))
    expected = {
        "row": 107,
        "column": "e",
        "given": -999,
        "expected": pytest.approx(M[7, 4], abs=0.3),
    }
    assert fit.suspects.to_dict("records") == [expected]
    assert "1 outlier," in repr(fit) and fit.residual < 0.1
    assert fit.held_out(0.3).to_numpy().max() < 3


@pytest.mark.parametrize("fraction", [0.04, 0.1])
def test_frequent_outliers_cost_little(fraction):
    ratios = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        M, Y = make_low_rank(rng, 120, 90, 3, noise=0.5, missing_fraction=0.7)
        corrupted = corrupt(rng, Y, "decimal", fraction)[0]
        ratios.append(
            compute_error(mclib.complete(corrupted).filled(), M, Y)
            / compute_fit_error(M, Y)
        )
    assert np.mean(ratios) < 1.2


@pytest.mark.parametrize("column_count", [1, 6])
@pytest.mark.parametrize("code, fraction", [(-999, 0.06), (-200, 0.3), (9999, 0.5)])
def test_sentinels_are_excluded_and_named(code, fraction, column_count):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        M, Y = (50 + 7 * X for X in make_low_rank(rng, 200, 10, 2, noise=0.3))
        is_code = (rng.random((200, 1)) < fraction) & (np.arange(10) < column_count)
        is_code &= ~np.isnan(Y)
        fit = mclib.complete(np.where(is_code, code, Y))
        assert list(fit.suspects.given) == [code] * is_code.sum()
        assert f"missing value: {code}." in repr(fit)
        expected = mclib.complete(np.where(is_code, np.nan, Y)).filled()
        known = np.where(np.isnan(expected), 0, Y)  # a row may have lost every entry
        assert compute_error(fit.filled(), M, known) < 1.05 * compute_error(
            expected, M, known
        )


def test_repeated_zeros_and_doses_are_data():
    rng = np.random.default_rng(0)
    Y = 500 + 5 * make_low_rank(rng, 200, 6, 2)[1]
    Y[:40, 0] = 0
    Y[:, 1] = rng.choice([1, 10, 100, 1000], 200)
    assert mclib.complete(Y).suspects.empty


@pytest.mark.parametrize("minority_count", [6, 12, 24])
def test_minority_group_is_data(minority_count):
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        M = make_low_rank(rng, 300, 8, 2)[0] / 2**0.5 + 0.2 * rng.normal(size=(300, 8))
        M[:minority_count, :2] += 20
        Y = mask_entries(rng, M, 0.2)
        Y[:3, :2] = M[:3, :2]  # at least two rows show the group in both columns
        Y[0, 1] = np.nan
        fit = mclib.complete(Y)
        assert fit.suspects.empty
        errors.append(fit.predict(0, 1) - M[0, 1])
    assert np.abs(errors).max() < 2


@pytest.mark.parametrize("kind", ["lognormal", "counts", "t"])
def test_heavy_tails_are_rarely_excluded(kind):
    suspect_count = 0
    for rng, m, n, r in generate_cases([(200, 12, 2), (100, 25, 1)]):
        M = make_low_rank(rng, m, n, r)[0]
        tables = {
            "lognormal": np.exp(0.3 * M + 0.8 * rng.normal(size=M.shape)),
            "counts": rng.poisson(np.exp(0.4 * M)),
            "t": M + 0.2 * rng.standard_t(3, M.shape),
        }
        Y = mask_entries(rng, tables[kind], 0.2)
        suspect_count += len(mclib.complete(Y).suspects)
    assert suspect_count <= 3  # of 40,000 entries


def test_outlier_in_large_row_is_found():
    for rng, m, n, r in generate_cases():
        M, Y = make_low_rank(rng, m, n, r)
        M[0] *= 10
        Y[0] = M[0]
        expected = compute_fit_error(M, Y)
        Y[0, 1] = 1e6
        fit = mclib.complete(Y)
        assert 1e6 in set(fit.suspects.given)
        assert compute_error(fit.filled(), M, Y) < 1.2 * expected


def test_sentinel_of_one_column_is_data_in_another():
    rng = np.random.default_rng(0)
    M = 90 + 10 * rng.normal(size=(200, 1)) * np.ones(3)
    Y = np.c_[M + rng.normal(size=M.shape), rng.integers(1, 6, 200)]
    Y[:20, 3] = 99
    fit = mclib.complete(Y)
    assert len(fit.suspects) == 20
    assert fit.fill([99, np.nan, np.nan, 99])[1] == pytest.approx(99, abs=1)


def test_ones_of_indicator_columns_are_not_sentinels():
    rng = np.random.default_rng(0)
    Y = 1.0 * (make_low_rank(rng, 200, 8, 2)[0] > 1)
    Y[rng.random(Y.shape) < 0.02] = -999
    assert list(mclib.complete(Y).suspects.given) == [-999] * np.sum(Y == -999)
