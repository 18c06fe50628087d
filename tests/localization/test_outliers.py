"""Outliers are listed in `suspects`, and do not distort the map."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist, squareform

import mclib
from tests.localization.networks import (
    LAYOUTS,
    compute_error_ratio,
    compute_errors,
    compute_max_error,
    compute_rms,
    get_determined,
    sample_survey,
)


@pytest.mark.parametrize("name", LAYOUTS)
def test_ten_percent_outliers_in_near_pairs(name):
    ratios = []
    for seed in range(20):
        case = sample_survey(name, seed, n=70, outlier_fraction=0.1)
        fit = mclib.locate(case.table, case.dim)
        ratios.append(compute_error_ratio(fit, case))
        outliers = set(
            zip(
                case.table.row[case.is_outlier],
                case.table.col[case.is_outlier],
                strict=True,
            )
        )
        suspects = set(zip(fit.suspects["row"], fit.suspects["column"], strict=True))
        assert len(outliers ^ suspects) < 0.2 * len(outliers), seed
        assert len(get_determined(fit)) >= 35, seed
    assert max(ratios) < 1.5


@pytest.mark.parametrize("n", [15, 80])
def test_ten_percent_outliers_in_full_table(n):
    for seed in range(20):
        case = sample_survey(LAYOUTS[seed % 4], seed, n, n, 0.01, outlier_fraction=0.1)
        fit = mclib.locate(case.table, case.dim)
        assert compute_error_ratio(fit, case) < 1.5, seed
        errors = compute_errors(fit.points, case.truth)
        assert np.all(errors < 10 * fit.uncertainty), seed


@pytest.mark.parametrize("reading", [0.0, 50, 1e6])
def test_single_outlier_is_listed(reading):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        P = rng.uniform(0, 10, (15, 2))
        P[[2, 9]] = [1, 1], [7, 9]
        D = abs(cdist(P, P) + 0.05 * rng.normal(size=(15, 15)))
        D[np.tril_indices(15)] = np.nan
        D[2, 9] = reading
        fit = mclib.locate(D, 2)
        assert compute_rms(compute_errors(fit.points, P)) < 0.05, seed
        assert list(fit.suspects) == ["row", "column", "given", "expected"]
        assert fit.suspects.iloc[0].tolist() == pytest.approx(
            [2, 9, reading, 10], abs=0.2
        )
        assert fit.misfit < 0.02 and "Suspects" in str(fit)


def test_exact_data_with_outliers():
    for seed in range(20):
        case = sample_survey(
            LAYOUTS[seed % 4], seed, n=50, noise=0, outlier_fraction=0.02
        )
        fit = mclib.locate(case.table, case.dim)
        assert fit.converged and compute_max_error(fit, case.truth) < 1e-6, seed
        assert len(fit.suspects) == case.is_outlier.sum(), seed
        assert "exact, but for the suspects" in str(fit), seed


@pytest.mark.parametrize("n", [30, 150])
@pytest.mark.parametrize("std", [[2, 0.5, 0.3, 0.15], [1, 1, 0.3]])
def test_too_small_dim_gives_only_true_outliers(n, std):
    for seed in range(4):
        D = squareform(pdist(np.random.default_rng(seed).normal(0, std, (n, len(std)))))
        assert mclib.locate(D, 2).suspects.empty, seed
        D[3, 7] = D[7, 3] = D[3, 7] + 10
        suspects = mclib.locate(D, 2).suspects
        assert suspects[["row", "column"]].to_numpy().tolist() == [[3, 7]], seed
