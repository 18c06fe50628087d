"""`uncertainty` is calibrated, and covers alternative solutions."""

import tracemalloc
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist, squareform

import mclib
from mclib.geometry import align, rigidity_matrix
from tests.localization.networks import (
    GRID,
    LAYOUTS,
    build_table,
    compute_errors,
    compute_lengths,
    compute_rms,
    get_determined,
    sample_gaussian,
    sample_survey,
)


def compute_z_scores(fit, P, anchors):
    """The true errors of the determined points, over their standard errors."""
    determined = get_determined(fit)[anchors:]
    X = (
        fit.points[determined]
        if anchors
        else align(fit.points[determined], P[determined])
    )
    return np.linalg.norm(X - P[determined], axis=1) / fit.uncertainty[determined]


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("anchors", [0, 6])
def test_standard_errors_are_calibrated(name, anchors):
    values = []
    for seed in range(20):
        case = sample_survey(name, seed, n=40, noise=0.01)
        if seed % 2:  # errors of one size, in place of a percentage
            D = case.table
            exact = compute_lengths(case.truth, np.transpose(D.coords))
            D.data = abs(exact + np.random.default_rng(seed).normal(0, 0.005, D.nnz))
        known = dict(enumerate(case.truth[:anchors]))
        fit = mclib.locate(case.table, case.dim, anchors=known)
        values.extend(compute_z_scores(fit, case.truth, anchors))
    assert 0.8 < compute_rms(values) < 1.25 and max(values) < 10


@pytest.mark.parametrize(
    ("name", "n", "k", "tolerance"),
    [
        ("square", 60, 14, 0.1),
        ("square", 300, 14, 0.15),
        ("cube", 300, 66, 0.1),
        ("square", 250, 250, 0.1),
    ],
    ids=[
        "exact",
        "probes with LU",
        "probes with CG",
        "a full table",
    ],
)
def test_standard_errors_match_pseudoinverse(name, n, k, tolerance):
    case = sample_survey(name, 0, n, k, noise=0)
    D = case.table
    U = rigidity_matrix(case.truth, D.row, D.col) / D.data[:, None]
    variances = np.linalg.pinv((U.T @ U).toarray(), 1e-10, hermitian=True).diagonal()
    expected = 1e-4 * np.sqrt(variances.reshape(n, -1).sum(axis=1))
    D.data += np.random.default_rng(0).normal(0, 1e-4, D.nnz)
    assert compute_rms(mclib.locate(D, case.dim).uncertainty / expected - 1) < tolerance


def test_standard_errors_of_full_table_with_anchors():
    z = []
    for seed in range(3):
        P = sample_gaussian(250, 2, seed)
        D = squareform(abs(np.random.default_rng(seed).normal(pdist(P), 0.01)))
        fit = mclib.locate(D, 2, anchors=dict(enumerate(P[:5])))
        z.extend(compute_z_scores(fit, P, 5))
    assert 0.8 < compute_rms(z) < 1.25


def test_imprecise_point_is_undetermined():
    for seed in range(20):
        P = np.vstack([sample_gaussian(20, 2, seed), [60, 0]])
        D = np.triu(
            cdist(P, P) + np.random.default_rng(seed).normal(0, 0.01, (21, 21)), 1
        )
        fit = mclib.locate(D, 2)
        assert list(fit.undetermined) == [20], seed
        assert (
            compute_errors(fit.points[:20], P[:20]).max()
            < 5 * fit.uncertainty[:20].max()
        )


def test_uncertainty_covers_flip():
    P = np.vstack([GRID, [[1.3, -1]]])
    pairs = [*combinations(range(64), 2), (0, 64), (8, 64), (16, 64), (24, 64)]
    assert 0.5 < mclib.locate(build_table(P, pairs, 1e-3), 2).uncertainty[64] < 2


def test_uncertainty_of_exact_fit():
    rows, columns, d = list("aaabbcd"), list("bcdcdde"), [3, 4, 5, 5, 4, 3, 1]
    fit = mclib.locate(mclib.from_entries(rows, columns, d), 2)
    assert fit.uncertainty.to_dict() == {"a": 0, "b": 0, "c": 0, "d": 0, "e": np.inf}


def test_summary_and_plot_show_uncertainty():
    case = sample_survey("square", 0, n=20)
    fit = mclib.locate(case.table, 2)
    assert f"Median standard error of a point: {np.median(fit.uncertainty):.2g}" in str(
        fit
    )
    ax = fit.plot().axes[0]
    assert len(ax.collections) + len(ax.patches) > 0
    plt.close()


def test_uncertainty_memory():
    case = sample_survey("square", 0, n=4000)
    fit = mclib.locate(case.table, 2)
    tracemalloc.start()
    values = compute_z_scores(fit, case.truth, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.7 < compute_rms(values) < 1.4 and peak < 8 * case.truth.size**2 / 8


def locate_tags(ranges, anchors, **options):
    """Locate tags, a row of `ranges` each. They follow the anchors in the result."""
    D = np.full((len(anchors) + len(ranges),) * 2, np.nan)
    D[len(anchors) :, : len(anchors)] = ranges
    return mclib.locate(
        D, anchors.shape[1], anchors=dict(enumerate(anchors)), **options
    )


@pytest.mark.parametrize("decimals", [2, 15])
def test_uncertainty_covers_reflection_in_coplanar_anchors(decimals):
    anchors = np.array([[0, 0, 0], [5, 0, 0], [5, 9, 0], [0, 9, 0.0]])
    for seed in range(10):
        tag = np.random.default_rng(seed).uniform(1, [4, 8, 3])
        fit = locate_tags(cdist([tag], anchors).round(decimals), anchors)
        assert tag[2] < fit.uncertainty[4] < 2 * tag[2], seed


def test_uncertainty_covers_two_outliers_in_four_ranges():
    """Two long ranges can agree with a third, so that the fourth is blamed."""
    anchors = np.array([[0, 0], [20, 0], [20, 40], [0, 40.0]])
    for seed in range(5):
        rng = np.random.default_rng(seed)
        tags = rng.uniform([4, 8], [8, 32], (60, 2))
        ranges = rng.normal(cdist(tags, anchors), 0.1)
        mirrored = tags[0] * [-1, 1] + [40, 0]  # In the line of anchors 1 and 2.
        ranges[0, 0] = np.linalg.norm(mirrored)
        ranges[0, 3] += 3
        fit = locate_tags(ranges, anchors)
        errors = np.linalg.norm(fit.points[4:] - tags, axis=1)
        assert fit.uncertainty[4] > 3 and np.all(errors < 5 * fit.uncertainty[4:]), seed
        assert np.median(fit.uncertainty[4:]) < 0.2, seed


def test_uncertainty_covers_errors_shared_by_a_point():
    z = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        P, biases = rng.random((30, 2)), rng.normal(0, 0.01, 30)
        noise = squareform(np.add.outer(biases, biases), checks=False)
        D = squareform(abs(rng.normal(pdist(P) + noise, 0.002)))
        z.extend(compute_z_scores(mclib.locate(D, 2), P, 0))
    assert 0.6 < compute_rms(z) < 1.6
