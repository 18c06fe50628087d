"""`undetermined` lists the points that can flex or be reflected, and no others."""

from itertools import combinations

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import mclib
from tests.localization.networks import (
    GRID,
    build_table,
    compute_errors,
    compute_max_error,
    get_determined,
    sample_gaussian,
    sample_pairs,
    sample_survey,
)


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_cluster_needs_dim_plus_one_shared_points(dim, noise):
    for shared, expected in ((dim, list(range(12, 19))), (dim + 1, [])):
        pairs = {*combinations(range(12), 2), *combinations(range(12 - shared, 19), 2)}
        fit = mclib.locate(
            build_table(sample_gaussian(19, dim), sorted(pairs), noise), dim
        )
        assert list(fit.undetermined) == expected


@pytest.mark.parametrize("noise", [0, 1e-4])
def test_flip_across_collinear_neighbors(noise):
    P = np.vstack([GRID, [[1.3, -1]]])
    pairs = [*combinations(range(64), 2), (0, 64), (8, 64), (16, 64), (24, 64)]
    assert list(mclib.locate(build_table(P, pairs, noise), 2).undetermined) == [64]


def test_many_flips_are_all_listed():
    G = np.indices((12, 12)).reshape(2, -1).T * 1.0
    middles = np.flatnonzero((G[:, 1] > 0) & (G[:, 1] < 11))
    pairs = [*KDTree(G).query_pairs(2.3, output_type="ndarray")]
    pairs += [
        (i + step, len(G) + k) for k, i in enumerate(middles) for step in (-1, 0, 1)
    ]
    P = np.vstack([G, G[middles] + 0.6])
    assert list(mclib.locate(build_table(P, pairs, 1e-4), 2).undetermined) == list(
        range(len(G), len(P))
    )


@pytest.mark.parametrize(
    ("dim", "thickness", "noise"), [(2, 0, 0), (2, 0, 3e-3), (3, 3e-3, 3e-3)]
)
def test_partial_reflection_in_flat_separator(dim, thickness, noise):
    P = sample_gaussian(20, dim)
    P[7:12, -1] *= thickness
    pairs = sorted({*combinations(range(12), 2), *combinations(range(7, 20), 2)})
    fit = mclib.locate(build_table(P, pairs, noise), dim)
    assert (
        5 <= len(fit.undetermined) <= 8
        and compute_max_error(fit, P) < 1e-7 + 30 * noise
    )


def test_nongeneric_reflection():
    """Point 4 has three neighbours, but they are collinear."""
    P = np.array([[0, 0], [2, 0], [1, 2], [-1, 1], [3, -1], [5, 0]], float)
    pairs = [*combinations(range(4), 2), (0, 4), (1, 4), (4, 5), (2, 5), (3, 5)]
    assert 4 in mclib.locate(build_table(P, pairs), 2).undetermined


def test_triangle_free_graph():
    pairs = [
        *((i, j) for i in range(8) for j in range(8, 16)),
        (0, 16),
        (1, 16),
        (2, 17),
    ]
    assert list(
        mclib.locate(build_table(sample_gaussian(18, 2), pairs), 2).undetermined
    ) == [16, 17]


def test_k55_is_not_globally_rigid_in_3d():
    pairs = [(i, j) for i in range(5) for j in range(5, 10)]
    assert (
        len(mclib.locate(build_table(sample_gaussian(10, 3), pairs), 3).undetermined)
        > 0
    )


def is_globally_rigid_2d(P, pairs):
    """Jackson and Jordán's criterion: 3-connected, and rigid less any one pair."""
    n, R = len(P), mclib.geometry.rigidity_matrix(P, *pairs.T).toarray()
    graph = build_table(P, pairs).tocsr()
    rests = (list(rest) for rest in combinations(range(n), n - 2))
    return all(
        connected_components(graph[r][:, r], directed=False)[0] == 1 for r in rests
    ) and all(
        np.linalg.matrix_rank(np.delete(R, k, axis=0)) == 2 * n - 3
        for k in range(len(R))
    )


def test_undetermined_matches_brute_force():
    are_rigid = []
    for seed in range(40):
        P, pairs = sample_gaussian(8, 2, seed), sample_pairs(8, 14 + seed % 5, seed)
        if len(np.unique(pairs)) == 8:
            fit = mclib.locate(build_table(P, pairs), 2)
            are_rigid.append(is_globally_rigid_2d(P, pairs))
            assert (len(fit.undetermined) == 0) == are_rigid[-1], seed
            assert fit.exact and compute_max_error(fit, P) < 1e-6, seed
    assert 10 < sum(are_rigid) < len(are_rigid) - 10


@pytest.mark.parametrize("seed", range(20))
def test_lattice_has_one_determined_square(seed):
    P = np.indices((6, 6)).reshape(2, -1).T * 1.0
    pairs = KDTree(P).query_pairs(1.5, output_type="ndarray")
    fit = mclib.locate(build_table(P, pairs, 1e-3 if seed else 0, seed), 2)
    assert np.ptp(P[get_determined(fit)], axis=0).tolist() == [1, 1]


def test_tags_under_coplanar_anchors_are_undetermined():
    ceiling = np.column_stack([[0, 8, 8, 0, 4], [0, 0, 6, 6, 3], [2.5] * 5])
    for seed in range(20):
        rng = np.random.default_rng(seed)
        P = np.vstack([ceiling, rng.random((20, 3)) * [8, 6, 1.2]])
        D = cdist(P, P)
        D[:5, 5:] += 0.03 * rng.normal(size=(5, 20))
        D[5:] = D[np.tril_indices(25)] = np.nan
        fit = mclib.locate(D, 3, anchors=dict(enumerate(ceiling)) if seed < 3 else None)
        assert set(fit.undetermined) >= set(range(5, 25)), seed


@pytest.mark.parametrize(("dim", "base"), [(1, 1), (2, 2), (2, 8), (3, 3)])
def test_global_reflection_is_not_a_flip(dim, base):
    flat = np.vander(np.linspace(-1, 1, base), dim) - np.eye(dim)[-1]
    P = np.vstack([flat, np.eye(dim)[-1]])
    i, j = np.tile(np.triu_indices(len(P), 1), 3)  # each pair is measured three times
    for seed in range(10):
        d = cdist(P, P)[i, j] + np.random.default_rng(seed).normal(0, 0.003, len(i))
        fit = mclib.locate(mclib.from_entries(i, j, d), dim)
        assert base not in fit.undetermined and fit.uncertainty[base] < 0.1, seed


def test_flip_prior_uses_missing_ranges():
    """On the other side it would have had ranges to more points."""
    for seed in range(20):
        case = sample_survey("square", seed, n=120, noise=0.01)
        P = case.truth
        edge = np.argsort(np.hypot(P[:, 0] - 0.5, 4 * P[:, 1]))[:6]
        ends = edge[[P[edge, 0].argmin(), P[edge, 0].argmax()]]
        P = np.vstack([P, [P[ends, 0].mean(), -0.12]])
        pairs = [*np.transpose(case.table.coords), *((k, 120) for k in ends)]
        fit = mclib.locate(build_table(P, pairs, 0.01, seed), 2)
        assert 120 in fit.undetermined and compute_errors(fit.points, P)[120] < 0.05, (
            seed
        )


def test_flip_prior_uses_node_density():
    for seed in range(20):
        P = np.random.default_rng(seed).random((61, 2))
        P[[0, 1, 60]] = [0.1, 0.05], [0.9, 0.05], [0.5, 0.6]
        pairs = [*sample_pairs(60, 600, seed), (0, 60), (1, 60)]
        fit = mclib.locate(build_table(P, pairs, 0.01, seed), 2)
        assert 60 in fit.undetermined and compute_errors(fit.points, P)[60] < 0.1, seed


def test_summary_says_unique_if_generic_unless_trilaterated():
    """Swapping the radii of two concentric circles keeps every cross distance."""
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 24)
    P = np.repeat([1, 2], 12)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    cross_pairs = [(i, j) for i in range(12) for j in range(12, 24)]
    assert "unique if generic" in str(mclib.locate(build_table(P, cross_pairs), 2))
    assert "generic" not in str(mclib.locate(cdist(P, P), 2))
