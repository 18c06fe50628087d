"""Checks that refit: on held-out ranges, and on the square roots of the ranges."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import dijkstra

from ..checks import Array
from .initialization import initialize_isomap
from .multistart import fit_robustly, solve_network
from .network import Network, compute_norms
from .noise import Fit
from .settings import MAX_ROUNDS, MIN_IMPROVEMENT, MODEL_ERROR
from .uncertainty import estimate_uncertainty

MAX_HELD_OUT_COUNT = 1000  # Pairs, each of which costs a shortest-path search.


def compute_held_out_errors(
    network: Network, fit: Fit, undetermined: Array, fraction: float, seed: int
) -> Array:
    """Return the held-out r.m.s. errors of a refit, shortest paths and the mean.

    Outliers are not scored, nor ranges with an endpoint that holding out left
    undetermined. If that leaves none, half as many are held out.
    """
    has_surplus = network.is_anchor | (network.degrees > network.dim + 1)
    is_eligible = network.mask_edges_within(has_surplus)
    is_eligible &= ~network.mask_edges_within(network.is_anchor)
    pairs = np.random.default_rng(seed).permutation(
        np.unique(network.pair_indices[is_eligible])
    )
    count = min(fraction * network.pair_count, MAX_HELD_OUT_COUNT)
    for attempt in range(MAX_ROUNDS):
        selected = np.roll(pairs, attempt)[: int(np.ceil(count / 2**attempt))]
        held_out = np.isin(network.pair_indices, selected)
        training = network.select_edges(~held_out)
        if not held_out.any() or training.grounded.component_labels.any():
            continue
        refit = solve_network(training)
        uncertainty = estimate_uncertainty(training, refit)
        is_valid = undetermined | ~uncertainty.undetermined
        is_valid &= uncertainty.standard_errors < np.inf
        test = network.select_edges(
            held_out & fit.inliers & network.mask_edges_within(is_valid)
        )
        if test.degrees.any():
            paths = [dijkstra(training.graph, indices=i)[j] for i, j in test.edges.T]
            means = [training.ranges.mean()] * len(paths)
            predictions = [test.compute_lengths(refit.fit.X), paths, means]
            return compute_norms(predictions - test.ranges) / len(paths) ** 0.5
    raise ValueError(
        "no distance can be held out without disconnecting the points or leaving its"
        " endpoints undetermined"
    )


def are_ranges_squared(network: Network, fit: Fit) -> bool:
    """Return whether the fit is poor, and the ranges' square roots fit far better."""
    error = fit.std.mean() / network.ranges.mean()
    roots = network.subsample
    roots = replace(roots, ranges=roots.ranges**0.5, anchors=roots.anchors * np.nan)
    if error < MODEL_ERROR / 2 or roots.pair_count <= roots.unknown_count + roots.dim:
        return False
    root_fit = fit_robustly(roots, initialize_isomap(roots))
    # A square root halves any relative error, so it must do better than that.
    return MIN_IMPROVEMENT * root_fit.std.mean() / roots.ranges.mean() < error
