"""Layouts of points, tables of their distances, and measures of a fit."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from mclib.geometry import align
from mclib.localization.network import Network
from mclib.localization.stress import minimize_stress

LAYOUTS = ["square", "cube", "corridor", "C"]
GRID = np.indices((8, 8)).reshape(2, -1).T * 1.0


def sample_layout(name, n, rng):
    if name == "C":
        radius, angle = rng.uniform([2, 0], [3.2, 4.7], (n, 2)).T
        return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    sides = {"square": [1, 1], "cube": [1, 1, 1], "corridor": [8, 1]}[name]
    return rng.random((n, len(sides))) * sides


def sample_gaussian(n, dim, seed=0):
    return np.random.default_rng(seed).normal(size=(n, dim))


def find_nearest_pairs(P, k):
    others = KDTree(P).query(P, k + 1)[1][:, 1:].ravel()
    ends = np.column_stack([np.arange(len(P)).repeat(k), others])
    return np.unique(np.sort(ends[ends[:, 0] != ends[:, 1]]), axis=0)


def sample_pairs(n, count, seed=0):
    all_pairs = list(combinations(range(n), 2))
    return np.random.default_rng(seed).permutation(all_pairs)[:count]


def compute_lengths(P, pairs):
    i, j = np.transpose(pairs)
    return np.linalg.norm(P[i] - P[j], axis=1)


def build_table(P, pairs, noise=0.0, seed=1):
    """The distances of the pairs, with relative errors of deviation `noise`."""
    errors = noise * np.random.default_rng(seed).normal(size=len(pairs))
    d = abs(compute_lengths(P, pairs) * (1 + errors))
    return sparse.coo_array((d, np.transpose(pairs)), shape=(len(P), len(P)))


class Survey(NamedTuple):
    truth: np.ndarray
    table: sparse.coo_array
    is_outlier: np.ndarray

    @property
    def dim(self):
        return self.truth.shape[1]

    def fit_from_truth(self):
        """Return least squares on the inliers, initialised at the truth."""
        D = self.table
        network = Network(
            np.sort(D.coords, axis=0).astype(int),
            D.data,
            np.ones(D.nnz),
            np.full(self.truth.shape, np.nan),
        )
        return minimize_stress(network, self.truth, 1.0 * ~self.is_outlier, 1e-8, True)


def sample_survey(name, seed, n=80, k=14, noise=0.02, outlier_fraction=0.0):
    """Ranges to each point's k nearest (half as many again in 3-D), with outliers."""
    rng = np.random.default_rng([seed, n, k])
    while True:
        P = sample_layout(name, n, rng)
        pairs = find_nearest_pairs(P, min(k * P.shape[1] // 2, n - 1))
        D = build_table(P, pairs, noise, rng)
        if connected_components(D)[0] == 1:
            break
    is_outlier = rng.random(D.nnz) < outlier_fraction
    factors = rng.choice([0.2, 0.5, 1.6, 2.5, 4], D.nnz) * rng.uniform(0.9, 1.1, D.nnz)
    D.data[is_outlier] *= factors[is_outlier]
    return Survey(P, D, is_outlier)


def get_determined(fit):
    return np.setdiff1d(np.arange(len(fit.points)), fit.undetermined)


def compute_errors(X, P):
    """Each point's distance from the truth, after alignment."""
    P = np.pad(P, ((0, 0), (0, X.shape[1] - P.shape[1])))
    return np.linalg.norm(align(X, P) - P, axis=1)


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


def compute_max_error(fit, P):
    """The largest error of a point that the fit calls determined."""
    determined = get_determined(fit)
    return compute_errors(np.asarray(fit.points)[determined], P[determined]).max()


def compute_excess_stress(fit, case):
    """The fit's stress beyond that of descent from the truth, in units of the noise."""
    D = case.table
    actual, best = (
        compute_lengths(X, np.transpose(D.coords)) - D.data
        for X in (fit.points, case.fit_from_truth())
    )
    return (actual @ actual - best @ best) / np.mean(best**2)


def compute_error_ratio(fit, case):
    """The determined points' error, over that of the fit from the truth."""
    determined = get_determined(fit)
    actual, best = (
        compute_errors(X[determined], case.truth[determined])
        for X in (fit.points, case.fit_from_truth())
    )
    return compute_rms(actual) / compute_rms(best)
