"""The search for the maximum-likelihood configuration.

1. Trilaterate. On exact data this places most nodes, and each remaining component is a
   smaller problem with its boundary as anchors. Otherwise use landmark Isomap.
2. Minimise the stress robustly.
3. If the fit may be a fold-over, restart until enough local minima tie with the best.
4. Refine the best fit on all ranges.
"""

from itertools import cycle
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from .._core.linalg import make_rng
from ..checks import Array
from .initialization import (
    find_largest_patch,
    initialize_isomap,
    multilaterate_incrementally,
    perturb_configuration,
)
from .multilateration import apply_flips, compute_graph_cost
from .network import Network, pad_dimensions
from .noise import Fit, evaluate_fit, weigh_ranges
from .settings import (
    CHANCE_OUTLIER_FRACTION,
    CHEAP_FACTORIZATION_COST,
    DENSE_TOL,
    DRIFT_TOL,
    EXACT_TOL,
    FINAL_TOL,
    MAX_DIM_RATIO,
    MAX_ERROR_RATIO,
    MAX_EXTRA_TIES,
    MAX_LOG_ODDS,
    MAX_OUTLIER_FRACTION,
    MAX_ROUNDS,
    MIN_IMPROVEMENT,
    MIN_PATCH_FRACTION,
    MIN_REDUNDANCY,
    MODEL_ERROR,
    NOISE_INFLATION,
    RESTART_BUDGET,
    STARTS_PER_TIE,
    TIE_TOL,
    WEIGHT_TOL,
)
from .stress import minimize_stress, run_lbfgs


class Solution(NamedTuple):
    fit: Fit
    converged: bool
    trilaterated: Array  # The nodes that exact ranges place uniquely.
    alternatives: list  # The local minima, each with the log odds against it.
    free_axis_count: int = 0  # Axes of the map that the anchors do not span.
    anchor_variance: float = 0  # Of the anchors' errors, if the ranges show any.


def solve_network(
    network: Network, *starts: Array, is_partly_exact: bool = False
) -> Solution:
    """Run the stages above, with `starts` as further initial configurations.

    `is_partly_exact` says that other ranges of the same survey were met exactly.
    """
    sample = network.subsample
    X, placed, interior_fraction = find_largest_patch(sample.grounded)
    is_met = abs(sample.compute_residuals(X)) < EXACT_TOL
    # Rounded ranges can agree by chance.
    is_partly_exact |= int(is_met.sum()) >= X[placed].size and not network.resolution
    if interior_fraction > MIN_PATCH_FRACTION and not network.is_anchor[placed].all():
        # Solve each component outside the patch, with its boundary as anchors.
        labels = sample.grounded.select_edges_within(~placed).component_labels
        for label in np.unique(labels[~placed & (sample.degrees > 0)]):
            part = sample.grounded.fix_nodes(X, labels != label)
            part = part.select_nodes(part.degrees > 0)
            fit = solve_network(part, is_partly_exact=is_partly_exact).fit
            X[labels == label] = fit.X[~part.is_anchor]
        X = network.align_to_anchors(X)
        if (fit := evaluate_fit(network, X)).is_exact:
            return Solution(fit, True, placed, [])
    else:
        X = initialize_isomap(sample)
    X, converged, alternatives = _run_multistart(sample, [X, *starts], is_partly_exact)
    fit = _refine_fit(network, X)
    return Solution(fit, converged or fit.is_exact, placed & fit.is_exact, alternatives)


def _run_multistart(
    network: Network, starts: list, is_partly_exact: bool
) -> tuple[Array, bool, list]:
    """Return the best local minimum, whether others tied, and all of them."""
    rng = make_rng()
    tie_tol = MAX_LOG_ODDS / 2 + TIE_TOL * len(network.ranges)
    # Starts on a small network are cheap, so more of them must tie.
    min_ties = 1 + min(
        RESTART_BUDGET // len(network.ranges), network.n // 2, MAX_EXTRA_TIES
    )
    methods = cycle([multilaterate_incrementally, perturb_configuration])
    minima = []
    best = fit = fit_robustly(network, starts.pop())
    best_cost = np.inf
    for restart in tqdm(methods, "locate", leave=False, delay=2):
        # The restricted negative log-likelihood (REML).
        cost = fit.cost - network.unknown_count * np.log(fit.std).mean()
        minima.append((fit.X, cost))
        is_solved = all(abs(fit.residuals) < DRIFT_TOL)
        # A lattice folded along a row fits as well, but overlays non-adjacent nodes.
        if (
            is_solved
            or fit is best
            or cost + compute_graph_cost(network, fit.X)
            < best_cost + compute_graph_cost(network, best.X)
        ):
            best, best_cost = fit, cost
        ties = [k for k, (_, c) in enumerate(minima) if abs(c - best_cost) < tie_tol]
        required = _count_required_ties(network, best, min_ties)
        converged = len(ties) > required
        failure_count = len(minima) - ties[0]
        if is_partly_exact or np.median(best.std) < DRIFT_TOL:
            # Exact data must be met, but for ranges that many others outvote.
            counts = network.sum_incident(abs(best.residuals) < DRIFT_TOL)
            converged &= all((counts == network.degrees) | (counts > 2 * network.dim))
            failure_count //= 2
        converged |= is_solved
        has_failed = failure_count > STARTS_PER_TIE * max(min_ties, required)
        if not starts and (converged or has_failed):
            break
        X = starts.pop() if starts else restart(network, best, rng)
        fit = fit_robustly(network, X)
    # The fitted noise is too low, since the fit is the best of many minima.
    alternatives = [(X, (cost - best_cost) / NOISE_INFLATION**2) for X, cost in minima]
    return best.X, converged, alternatives


def _count_required_ties(network: Network, fit: Fit, min_ties: int) -> int:
    """Return how many other starts must tie with `fit`, by its signs of a fold-over."""
    if network.average_incident(~fit.inliers).max() > MAX_OUTLIER_FRACTION:
        return max(min_ties, 3)  # Many starts repeat a long network's twists.
    if (
        network.pair_count < MIN_REDUNDANCY * network.unknown_count
        or np.mean(~fit.inliers) > CHANCE_OUTLIER_FRACTION
    ):
        return min_ties
    return 2 * network.is_small  # A small network still tries both restarts.


def fit_robustly(network: Network, X: Array) -> Fit:
    """Return a local maximum of the likelihood, to `ROUGH_TOL`.

    Rejecting outliers at a rough start would freeze it. So iteratively reweighted least
    squares on Huber's loss comes first, and EM on the contaminated normal second.
    """
    # The first threshold is wide, since the start's own errors are not outliers.
    delta = MAX_ERROR_RATIO * np.median(abs(network.compute_residuals(X)))
    weights = network.compute_huber_weights(X, max(delta, MODEL_ERROR))
    for _ in range(MAX_ROUNDS):
        X, previous = minimize_stress(network, X, weights), weights
        weights = network.compute_huber_weights(X, MODEL_ERROR)
        if abs(previous / weights - 1).mean() < WEIGHT_TOL:
            break
    weights[:] = 1
    for _ in range(MAX_ROUNDS):
        fit = evaluate_fit(network, X)
        X = apply_flips(network, fit)
        weights, previous = weigh_ranges(network.compute_residuals(X), fit.std), weights
        change = network.average_incident(abs(weights - previous)).max()
        if np.all(X == fit.X) and change < WEIGHT_TOL:
            break
        X = minimize_stress(network, X, weights)
    return fit


def _refine_fit(network: Network, X: Array) -> Fit:
    """Return the least-squares fit to the inliers at X, to full accuracy."""
    # With no soft mode, this leaves an error far below that due to the noise.
    tol, direct = DENSE_TOL * X.size / len(network.ranges), False
    if not network.is_dense:
        tol = FINAL_TOL
        direct = network.factorization_cost < CHEAP_FACTORIZATION_COST
    weights = _weigh_final_ranges(network, evaluate_fit(network, X))
    X = minimize_stress(network, X, weights, tol, direct)
    return evaluate_fit(network, X)._replace(inlier_probability=weights)


def _weigh_final_ranges(network: Network, fit: Fit) -> Array:
    """Return the inlier probabilities of `fit`, or of a better fit in more dimensions.

    If that one is far better, the apparent outliers are the error of too small a `dim`.
    """
    sample = network.subsample
    dim = min(MAX_DIM_RATIO * network.dim, sample.pair_count // (2 * network.n))
    if dim > network.dim and np.mean(~fit.inliers) > CHANCE_OUTLIER_FRACTION:
        X = make_rng().normal(pad_dimensions(fit.X, dim), fit.std.mean())
        weights = sample.compute_huber_weights(X, fit.std.mean())
        residuals = network.compute_residuals(run_lbfgs(sample, X, weights)[0])
        # The factor allows for the extra unknowns, which absorb up to half the noise.
        if MIN_IMPROVEMENT * np.median(abs(residuals)) < np.median(abs(fit.residuals)):
            return weigh_ranges(residuals, fit.std)
    return fit.inlier_probability
