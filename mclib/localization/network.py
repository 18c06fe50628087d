"""A graph whose edges are measured distances (ranges), and some nodes are anchors.

The unit of length inside this package is the median range. A pair of nodes may have
several ranges, which are then consecutive.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.spatial.distance import pdist
from scipy.special import comb

from .._core.linalg import make_rng
from .._core.robust import compute_huber_weights
from ..checks import Array
from ..geometry import centre, incidence, procrustes
from .settings import DENSE_FRACTION, LANDMARK_COUNT, MAX_SMALL_SIZE

TINY = 1e-30  # Added to divisors that can be zero.


def compute_norms(vectors: Array) -> Array:
    """Return the positive Euclidean norm of each row."""
    return np.sqrt(np.square(vectors) @ np.ones(vectors.shape[1])) + TINY


def rotate_to_principal_axes(X: Array) -> Array:
    """Return X centred, with decreasing variance and positive skew along its axes."""
    X = centre(X)
    X = X @ np.linalg.eigh(X.T @ X).eigenvectors[:, ::-1]
    return X * np.copysign(1, np.sum(X**3, axis=0))


def align_rigidly(X: Array, mask: Array, target: Array) -> Array:
    """Apply to X the isometry that best superposes X[mask] on target[mask]."""
    X, target = X - X[mask].mean(axis=0), target[mask]
    return X @ procrustes(X[mask], centre(target)) + target.mean(axis=0)


def pad_dimensions(X: Array, dim: int) -> Array:
    """Append zero columns to X, up to `dim`."""
    return np.c_[X, np.zeros((len(X), dim - X.shape[1]))]


@dataclass(frozen=True, eq=False)
class Network:
    """The two nodes edges[:, k] were measured to be ranges[k] apart."""

    edges: Array
    ranges: Array
    scales: Array  # Relative standard deviations of the ranges.
    anchors: Array  # n × dim coordinates, NaN for a node that is not an anchor.
    sigma: float = 0.0  # Standard deviation of a range of scale 1, or 0 if unknown.
    resolution: float = 0.0  # The step to which the ranges were rounded, if any.

    @property
    def n(self) -> int:
        return len(self.anchors)

    @property
    def dim(self) -> int:
        return self.anchors.shape[1]

    @cached_property
    def is_anchor(self) -> Array:
        return ~np.isnan(self.anchors[:, 0])

    @cached_property
    def is_measured_anchor(self) -> Array:
        return self.is_anchor & (self.degrees > 0)

    @cached_property
    def degrees(self) -> Array:
        return self.sum_incident(None)

    @cached_property
    def C(self) -> sparse.csc_array:
        """The incidence matrix. `C.indices` lists each node's edges in turn."""
        return incidence(self.n, *self.edges).tocsc()

    @cached_property
    def graph(self) -> sparse.csr_array:
        """The symmetric matrix of ranges, with its entries in the order of `C`'s."""
        C = self.C
        neighbors = self.edges[1 * (C.data > 0), C.indices]
        entries = self.ranges[C.indices], neighbors, C.indptr
        return sparse.csr_array(entries, (self.n, self.n))

    @cached_property
    def component_labels(self) -> Array:
        return connected_components(self.graph, connection="weak")[1]

    @cached_property
    def pair_indices(self) -> Array:
        """Each edge's index in the output of `pdist`, provided that i < j."""
        i, j = self.edges
        return i * (2 * self.n - 3 - i) // 2 + j - 1

    @cached_property
    def pair_count(self) -> int:
        return 1 + np.diff(self.pair_indices).astype(bool).sum()

    @cached_property
    def is_dense(self) -> bool:
        """Whether nearly all pairs of many nodes are measured."""
        min_pair_count = DENSE_FRACTION * self.n**2 / 2
        return not self.is_small and self.pair_count > min_pair_count

    @cached_property
    def unknown_count(self) -> int:
        """The number of coordinates that the ranges constrain, less rigid motions."""
        motion_count = comb(self.dim + 1 - self.is_anchor.sum(), 2, exact=True)
        return self.degrees[~self.is_anchor].clip(max=self.dim).sum() - motion_count

    @property
    def is_small(self) -> bool:
        return len(self.ranges) <= MAX_SMALL_SIZE

    @cached_property
    def factorization_cost(self) -> float:
        """Operations per range of a sparse LU, in reverse Cuthill-McKee order."""
        widths = self.C @ reverse_cuthill_mckee(self.graph, True).argsort()
        return self.dim * self.n * (widths @ widths) / len(widths) ** 2

    @cached_property
    def subsample(self) -> Network:
        """If dense, only the edges of random landmarks and of low-degree nodes."""
        if not self.is_dense:
            return self
        kept = make_rng().permutation(self.n) < LANDMARK_COUNT + self.dim
        kept |= self.degrees < self.degrees.max() / 2
        return self.select_edges(~self.mask_edges_within(~kept))

    def compute_lengths(self, X: Array) -> Array:
        if self.is_dense:  # All distances cost less than gathering the endpoints.
            return pdist(X).take(self.pair_indices)
        return compute_norms(np.subtract(*X.take(self.edges, 0)))

    def compute_residuals(self, X: Array) -> Array:
        return self.compute_lengths(X) - self.ranges

    def compute_huber_weights(self, X: Array, delta: float) -> Array:
        return compute_huber_weights(self.compute_residuals(X), delta)

    def sum_incident(self, values: Array | None) -> Array:
        """Return each node's sum of `values` over its edges."""
        return np.add(*(np.bincount(nodes, values, self.n) for nodes in self.edges))

    def average_incident(self, values: Array) -> Array:
        return self.sum_incident(values) / self.degrees.clip(1)

    def get_entries(self, nodes: Array) -> Array:
        """Return the indices of the entries of `graph` in each node's row in turn."""
        counts = self.degrees[nodes]
        offsets = self.graph.indptr[nodes + 1] - counts.cumsum()
        return np.arange(counts.sum()) + offsets.repeat(counts)

    def count_edges_to(self, nodes: Array | list) -> Array:
        """Return the number of edges from each node to `nodes` (indices or a mask)."""
        entries = self.get_entries(np.arange(self.n)[nodes])
        return np.bincount(self.graph.indices[entries], None, self.n)

    def mask_edges_within(self, node_mask: Array) -> Array:
        return np.logical_and(*node_mask[self.edges])

    def select_edges(self, mask: Array) -> Network:
        """Return the subgraph with all nodes and the edges in `mask`."""
        return replace(
            self,
            edges=self.edges.compress(mask, 1),
            ranges=self.ranges[mask],
            scales=self.scales[mask],
        )

    def select_edges_within(self, node_mask: Array) -> Network:
        return self.select_edges(self.mask_edges_within(node_mask))

    def select_nodes(self, mask: Array) -> Network:
        """Return the subgraph induced by `mask`, with its nodes renumbered."""
        part = self.select_edges_within(mask)
        return replace(
            part, edges=mask.cumsum()[part.edges] - 1, anchors=self.anchors[mask]
        )

    def fix_nodes(self, X: Array, mask: Array) -> Network:
        """Return the edges with an endpoint outside `mask`, which is anchored at X."""
        anchored = replace(self, anchors=np.where(mask[:, None], X, np.nan))
        return anchored.select_edges(~self.mask_edges_within(mask))

    @cached_property
    def grounded(self) -> Network:
        """The anchor-free network in which added edges keep the anchors' shape."""
        nodes = np.flatnonzero(self.is_anchor)
        if not len(nodes):
            return self
        # Joining each anchor to only a few keeps the edge count linear.
        edges = nodes.take(np.triu_indices(LANDMARK_COUNT, 1, len(nodes)))
        lengths = compute_norms(np.subtract(*self.anchors[edges]))
        return Network(
            np.c_[self.edges, edges],
            np.r_[self.ranges, lengths],
            np.r_[self.scales, np.ones_like(lengths)],
            self.anchors * np.nan,
        )

    def align_to_anchors(self, X: Array) -> Array:
        """Return X in the anchors' frame, with the anchors at their coordinates."""
        if not self.is_measured_anchor.any():
            return X
        X = align_rigidly(X, self.is_measured_anchor, self.anchors)
        return np.where(self.is_anchor[:, None], self.anchors, X)
