"""On any table, imputation is not clearly worse than the column means.

Where it is poor, the intervals or `undetermined` say so. That holds for `fill` too.
"""

import numpy as np
import pytest

import mclib
from tests.completion.noisy_tables import make_low_rank, mask_entries


def make_signal(rng, m, n, r, noise=0.1):
    return make_low_rank(rng, m, n, r, noise, missing_fraction=0)[1]


def make_totals_row(rng):
    X = make_signal(rng, 100, 20, 3) + 10
    return np.vstack([X, X.sum(axis=0)])


def make_totals_column(rng):
    X = make_signal(rng, 150, 15, 1)
    return np.c_[X, X.sum(axis=1)]


def make_large_rows(rng):
    X = make_signal(rng, 200, 12, 2)
    X[:3] *= np.c_[[5, 20, 1000]] / X[:3].std(axis=1, keepdims=True)
    return X


def make_rare_events(rng):
    return (rng.random((200, 10)) < 0.03) * rng.choice([1, 5], 10)


def make_skewed(rng):
    return np.exp(0.5 * make_signal(rng, 200, 10, 2, 0.4))


def make_decaying_spectrum(rng):
    return rng.normal(size=(80, 8)) * 0.75 ** np.arange(8) @ rng.normal(size=(8, 8))


def make_rough_row(rng):
    t = np.linspace(-1, 1, 12)
    basis = np.exp(-(((t - np.linspace(-1, 1, 4)[:, None]) / 0.8) ** 2))
    X = rng.normal(size=(60, 4)) @ basis + 0.005 * rng.normal(size=(60, 12))
    X[0] += 0.1 * rng.normal(size=12)
    return X


def make_huge_income(rng):
    X = rng.normal(size=(300, 1)) + 0.8 * rng.normal(size=(300, 5))
    X[:, 0] = 1e4 * np.exp(0.5 * X[:, 0] + 0.5 * rng.standard_t(3, 300).clip(0, 4))
    X[0, 0] = 2 * X[:, 0].max()
    return X


def make_partly_large_row(rng):
    """Return two columns of years, and counts that are huge in one row."""
    trend = rng.uniform(-1, 1, (150, 1))
    counts = 100 * np.exp(0.5 * trend + 0.3 * rng.normal(size=(150, 5)))
    counts[0] *= rng.uniform(5, 40, 5)
    return np.c_[1990 + 20 * trend + 8 * rng.normal(size=(150, 2)), counts]


def make_populations(rng):
    """Return census counts by county, which span orders of magnitude, and rates."""
    sizes = np.exp(10 + 1.2 * rng.normal(size=(300, 1)))
    rates = np.exp(-2 + 0.3 * make_signal(rng, 300, 6, 2, 0.5))
    return np.c_[sizes, sizes * rates, rates].round(3)


def make_indicators_by_year(rng):
    """Return rows that are populations or growth rates, over 15 years."""
    growth = 0.01 + 0.005 * make_signal(rng, 60, 15, 2)
    sizes = np.exp(15 + 2 * rng.normal(size=(60, 1)) + growth.cumsum(axis=1))
    return np.vstack([sizes, 100 * growth])


def make_many_decades(rng):
    values = 10 ** (12 * rng.standard_t(4, 200) - 10)
    digits = rng.uniform(3, 15, 200)
    return np.c_[values, values * 10**-digits, digits, rng.random(200) < 0.95]


GENERATORS = [
    make_totals_row,
    make_totals_column,
    make_large_rows,
    make_rare_events,
    make_skewed,
    make_decaying_spectrum,
    make_rough_row,
    make_huge_income,
    make_partly_large_row,
    make_populations,
    make_indicators_by_year,
    make_many_decades,
]


def compute_ratio(filled, X, Y):
    """Return the r.m.s. error, in column s.d., over that of the column means."""
    errors = np.array([filled - X, np.nanmean(Y, axis=0) - X]) / X.std(axis=0)
    scored = np.isnan(Y) & ~np.isnan(Y).all(axis=1, keepdims=True)
    return np.divide(*np.linalg.norm(errors[:, scored], axis=1))


@pytest.mark.parametrize("make_table", GENERATORS)
def test_not_worse_than_column_means(make_table):
    ratios, coverages = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = make_table(rng)
        Y = mask_entries(rng, X, 0.2)
        fit = mclib.complete(Y)
        ratios.append([compute_ratio(x, X, Y) for x in (fit.filled(), fit.fill(Y))])
        low, high = fit.interval(0.9)
        coverages.append(np.mean(((low <= X) & (high >= X))[np.isnan(Y)]))
    assert np.mean(ratios) < 1.1 and np.max(ratios) < 1.3
    assert np.mean(coverages) > 0.82


def test_variables_in_rows():
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        units = 10.0 ** np.arange(-2, 6)[:, None]
        X = units * (5 + make_signal(rng, 8, 50, 2, 0.5) / 2**0.5)
        Y = mask_entries(rng, X, 0.2)
        fit = mclib.complete(Y)
        both = np.array([fit.filled(), fit.fill(Y)])
        errors.append(((both - X) / X.std(axis=1)[:, None])[:, np.isnan(Y)].std())
    assert np.mean(errors) < 0.8


def test_typos_with_variables_in_rows():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = make_indicators_by_year(rng)
        Y = mask_entries(rng, X, 0.2)
        is_typo = (rng.random(X.shape) < 0.01) & (X > 1000) & ~np.isnan(Y)
        fit = mclib.complete(np.where(is_typo, 10 * Y, Y))
        is_single = is_typo.sum(axis=1) == 1  # two in a short row can mask each other
        assert set(np.flatnonzero(is_single)) <= set(fit.suspects.row)


def test_blocks_with_few_shared_columns_are_aligned_or_listed():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = 5 + make_signal(rng, 100, 30, 3, 0.35) / 3**0.5
        Y = X.copy()
        Y[:50, 18:] = Y[50:, :15] = np.nan
        fit = mclib.complete(Y)
        assert compute_ratio(fit.filled(), X, Y) < 0.75 or "weakly tied" in repr(fit)


def test_column_observed_only_in_high_rows():
    for seed in range(6):
        M, Y = make_low_rank(np.random.default_rng(seed), 100, 40, 1, noise=0.1)
        M[:, 0] = Y[:, 0] = M[:, np.abs(M[0]).argmax()]
        Y[M[:, 0] < np.quantile(M[:, 0], 0.8), 0] = np.nan
        units = 1e-2 ** (np.arange(40) % 3)
        A, B = mclib.complete(Y * units).factors
        assert np.std((A @ B.T - M)[:, 0]) < 0.5 * M[:, 0].std()


def test_roundoff_changes_nothing():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = make_signal(rng, 32, 11, 2, 0.5).round(1)
        X[:, :3] = X[:, :3] > 0
        X[:, 3:6] = (3 + X[:, 3:6]).round().clip(1, 5)
        X[:, 6:9] = np.exp(3 + X[:, 6:9] / 2).round()
        Y = mask_entries(rng, X, 0.2)
        perturbed = Y + 1e-12 * rng.normal(size=Y.shape)
        difference = mclib.complete(perturbed).filled() - mclib.complete(Y).filled()
        assert np.abs(difference / X.std(axis=0)).max() < 1e-3
