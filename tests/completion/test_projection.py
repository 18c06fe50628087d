"""New rows for an exact fit."""

import numpy as np
import pytest

import mclib
from tests.completion.exact_tables import make_low_rank


def make_fit_and_rows(seed):
    """Return an exact fit, and 40 new rows: complete, and with 3 entries missing."""
    M, Y = make_low_rank(100, 18, 3, 0.8, seed=seed)
    given = M[60:].copy()
    given[:, :3] = np.nan
    return mclib.complete(Y[:60]), M[60:], given


@pytest.mark.parametrize("decimals", [15, 3])
@pytest.mark.parametrize("outlier_count", [1, 2])
def test_outliers_in_new_row_do_not_affect_imputation(outlier_count, decimals):
    for seed in range(20):
        fit, M, given = make_fit_and_rows(seed)
        given = given.round(decimals)
        rng = np.random.default_rng(seed)
        for row in given[::2]:
            indices = rng.choice(np.arange(3, 18), outlier_count, replace=False)
            row[indices] += rng.choice([-999, 90, 5], outlier_count, replace=False)
        filled = fit.fill(given)
        assert np.array_equal(filled[:, 3:], given[:, 3:])
        assert np.abs(filled - M)[:, :3].max() < 1e-7 + 10 * 10.0**-decimals


def test_noise_in_new_rows_is_not_excluded():
    for seed in range(20):
        fit, M, given = make_fit_and_rows(seed)
        given += np.random.default_rng(seed).normal(0, 0.1, given.shape)
        B = fit.factors[1]
        unit = np.abs(B).max(axis=1)[3:, None]
        A = np.linalg.lstsq(B[3:] / unit, given[:, 3:].T / unit)[0].T
        assert np.allclose(fit.fill(given)[:, :3], A @ B[:3].T)


@pytest.mark.parametrize("zero_column", [0, 5])
def test_zero_column_does_not_affect_new_rows(zero_column):
    for seed in range(10):
        M, Y = make_low_rank(60, 8, 2, 0.8, seed=seed)
        M[:, zero_column] = Y[:, zero_column] = 0
        given = np.where(np.isin(range(8), [1, 2, zero_column]), M[50:], np.nan)
        np.testing.assert_allclose(
            mclib.complete(Y[:50]).fill(given), M[50:], atol=1e-7
        )


def test_entries_that_only_contradict_each_other_give_nan():
    M = np.random.default_rng(0).normal(size=(41, 2))[:, [0, 0, 0, 0, 0, 1, 1, 1]]
    given = M[40] + [0, 0, 0, 0, 0, 5, 0, np.nan]
    assert np.isnan(mclib.complete(M[:40]).fill(given)[-1])
