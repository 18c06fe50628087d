"""Positions of single nodes from their ranges to fixed neighbours, many at a time.

Descent cannot carry a node across the hyperplane of its neighbours, nor out of a
position on which a few outliers agree. So those flip ambiguities are enumerated.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._core.linalg import make_rng
from ..checks import Array
from .network import TINY, Network, compute_norms
from .noise import Fit, compute_range_costs, weigh_ranges
from .settings import (
    DAMPING,
    MAX_DETECTION_PROBABILITY,
    MAX_FLIP_DEGREE,
    MAX_LOG_ODDS,
    MAX_OUTLIER_FRACTION,
    MIN_SEPARATION_Z,
    NOISE_INFLATION,
    RANSAC_DRAW_COUNT,
    REFINEMENT_STEPS,
    RIDGE,
    ROUNDING_TOL,
)


class Hyperplanes(NamedTuple):
    """The least-squares hyperplane through each node's neighbours."""

    centroid: Array
    normal: Array

    def compute_heights(self, x: Array) -> Array:
        return np.vecdot(x - self.centroid, self.normal)

    def reflect(self, x: Array) -> Array:
        return x - 2 * self.compute_heights(x)[:, None] * self.normal


class Spheres:
    """The range constraints on `nodes` from their `placed` neighbours, concatenated.

    Every node needs at least one such neighbour. A node may be listed repeatedly.
    `std` holds the standard deviations of all the network's ranges.
    """

    def __init__(
        self, network: Network, X: Array, nodes: Array, placed: Array, std: Array
    ) -> None:
        entries = network.get_entries(nodes)
        neighbors = network.graph.indices[entries]
        usable = placed[neighbors]
        self.owners = np.arange(len(nodes)).repeat(network.degrees[nodes])[usable]
        self.counts = np.bincount(self.owners)
        self.starts = self.counts.cumsum() - self.counts
        self.edges = network.C.indices[entries[usable]]
        self.centers = X.take(neighbors[usable], 0)
        self.radii, self.std = network.ranges[self.edges], std[self.edges]

    def sum(self, values: Array) -> Array:
        """Sum a value per sphere into a value per node."""
        return np.add.reduceat(values, self.starts)

    def average(self, rows: Array, weights: Array) -> Array:
        """Return each node's weighted mean of a row per sphere."""
        return self.sum(rows * weights[:, None]) / (self.sum(weights)[:, None] + TINY)

    def compute_offsets(self, x: Array) -> Array:
        """Return the vector from each sphere's centre to its node's row of x."""
        return x.take(self.owners, 0) - self.centers

    def compute_residuals(self, x: Array) -> Array:
        return compute_norms(self.compute_offsets(x)) - self.radii

    def trilaterate(self, weights: Array) -> tuple[Array, Hyperplanes, Array]:
        """Return the least-squares position ½ Y⁺ b, and the centres' hyperplane.

        Also return the sum of their squared heights above it.
        """
        centroid = self.average(self.centers, weights)
        Y = self.compute_offsets(centroid)
        x, gram = self._solve(Y, self.radii**2 - np.vecdot(Y, Y), weights, RIDGE)
        values, vectors = np.linalg.eigh(gram)
        return centroid + x / 2, Hyperplanes(centroid, vectors[..., 0]), values[:, 0]

    def step_gauss_newton(self, x: Array, weights: Array, damping: float) -> Array:
        offsets = self.compute_offsets(x)
        lengths = compute_norms(offsets)
        jacobian = offsets / lengths[:, None]
        return x - self._solve(jacobian, lengths - self.radii, weights, damping)[0]

    def sample_intersections(self, rng: np.random.Generator) -> Array:
        """Return a random intersection of `dim` random spheres per node (RANSAC)."""
        order = np.argsort(self.owners + rng.random(len(self.owners)))
        weights = order - self.starts[self.owners] < self.centers.shape[1]
        x, planes, _ = self.trilaterate(weights)
        x = (x + planes.reflect(x)) / 2
        squares = self.radii**2 - compute_norms(self.compute_offsets(x)) ** 2
        heights = self.average(squares[:, None], weights).clip(0) ** 0.5
        return x + rng.choice([-1, 1], heights.shape) * heights * planes.normal

    def refine_robustly(self, x: Array) -> Array:
        """Return x after a few steps of EM with a decreasing standard deviation."""
        for factor in range(REFINEMENT_STEPS, 0, -1):
            weights = weigh_ranges(self.compute_residuals(x), factor * self.std)
            x = self.step_gauss_newton(x, weights / self.std**2, DAMPING)
        return x

    def compute_costs(self, x: Array) -> Array:
        """Return each node's negative log-likelihood at x."""
        return self.sum(compute_range_costs(self.compute_residuals(x), self.std))

    def are_distinct(self, displacements: Array) -> Array:
        """Return whether each node's displacement is beyond the noise of its ranges."""
        threshold = MIN_SEPARATION_Z * self.sum(self.std) / self.counts
        return compute_norms(displacements) > threshold + ROUNDING_TOL

    def _solve(
        self, Y: Array, b: Array, weights: Array, damping: float
    ) -> tuple[Array, Array]:
        """Return each node's weighted least-squares solution of Y x = b, and YᵀWY."""
        weighted = Y * weights[:, None]
        gram = self.sum(np.einsum("ki,kj->kij", weighted, Y))
        ridges = np.multiply.outer(
            damping * gram.trace(0, 1, 2) + TINY, np.eye(Y.shape[1])
        )
        rhs = self.sum(weighted * b[:, None])
        return np.linalg.solve(gram + ridges, rhs[..., None])[..., 0], gram


def iterate_frontiers(network: Network, placed: Array, span: int) -> Iterator[Array]:
    """Yield batches of unplaced nodes with more than `span` placed neighbours.

    Each batch is the better-connected half of them. The caller sets `placed` for those
    that it accepts, and a rejected node is yielded again once it has more neighbours.
    """
    counts = network.count_edges_to(placed)
    rejected_counts = np.full(network.n, span)
    while len(ready := np.flatnonzero(~placed & (counts > rejected_counts))):
        size = 1 + np.sum(counts[ready] > network.dim) // 2
        frontier = ready[np.argsort(-counts[ready], stable=True)[:size]]
        rejected_counts[frontier] = counts[frontier]
        yield frontier
        counts += network.count_edges_to(frontier[placed[frontier]])


def find_flips(
    network: Network, fit: Fit, mask: Array, inflation: float
) -> tuple[Array, Array, Array]:
    """Return nodes in `mask`, plausible displacements, and the log odds against each.

    Every node tries its mirror image, and one with many outliers tries RANSAC too. The
    standard deviations are multiplied by `inflation`.
    """
    placed = network.degrees > 0
    is_contaminated = network.average_incident(~fit.inliers) > MAX_OUTLIER_FRACTION
    counts = 1 + RANSAC_DRAW_COUNT * is_contaminated
    nodes = np.arange(network.n).repeat(counts * (mask & placed & ~network.is_anchor))
    spheres = Spheres(network, fit.X, nodes, placed, inflation * fit.std)
    # These weights give the hyperplane that changes the inliers least.
    weights = fit.inlier_probability / (network.ranges + fit.std) ** 2
    current = fit.X[nodes]
    x = spheres.trilaterate(weights[spheres.edges])[1].reflect(current)
    if any(is_draw := np.diff(nodes, prepend=-1) == 0):
        x[is_draw] = spheres.sample_intersections(make_rng())[is_draw]
    x = spheres.refine_robustly(x)
    costs = spheres.compute_costs(x) - spheres.compute_costs(current)
    # Outliers tend to share a node, so there a further one is weaker evidence.
    costs /= 1 + is_contaminated[nodes]
    kept = spheres.are_distinct(x - current) & (costs < MAX_LOG_ODDS)
    return nodes[kept], (x - current)[kept], costs[kept]


def apply_flips(network: Network, fit: Fit) -> Array:
    """Move each node to its most probable position, and return the configuration.

    The prior is `compute_graph_cost`, and the density of nodes around the position.
    """
    mask = network.sum_incident(~fit.inliers) > 0
    mask |= network.degrees <= MAX_FLIP_DEGREE * network.dim
    nodes, shifts, costs = find_flips(network, fit, mask, NOISE_INFLATION)
    X = fit.X.copy()
    if len(nodes):
        positions = X[nodes], X[nodes] + shifts
        before, after = KDTree(X).query_ball_point(positions, 1, return_length=True)
        after += compute_norms(shifts) > 1  # So that both count the node itself.
        costs += compute_graph_cost(network, X, after - before)
        costs += np.log(before / after) - compute_graph_cost(network, X)
        order = np.argsort(-costs)  # The last assignment to a node wins.
        order = order[costs[order] < 0]
        X[nodes[order]] += shifts[order]
        # Each move assumed fixed neighbours, so one of two adjacent nodes waits.
        waiting = network.select_edges_within(np.any(X != fit.X, 1)).edges[0]
        X[waiting] = fit.X[waiting]
    return X


def compute_graph_cost(network: Network, X: Array, change: Array | int = 0) -> Array:
    """Return the negative log-likelihood of the measured pairs being those that are.

    Pairs within one median range are measured at one rate, and the others at another,
    so this counts the ways to choose half of the measured pairs from each class.
    `change` is added to the number of near pairs in X.
    """
    tree = KDTree(X)
    near = (tree.count_neighbors(tree, 1) - network.n) / 2 + change
    counts = np.array([near, network.n * (network.n - 1) / 2 - near]).clip(1)
    missing = counts - MAX_DETECTION_PROBABILITY * network.pair_count / 2
    return np.sum(counts * np.log(counts) - missing * np.log(missing.clip(1)), axis=0)
