"""Initial configurations: from the ranges alone, or from a fit, as a restart.

On exact ranges, geometric build-up gives a patch of nodes whose positions are proved
unique. On noisy ones the first start is landmark Isomap.
"""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from .._core.linalg import make_rng
from ..checks import Array
from ..geometry import centre, classical_scaling
from .multilateration import Spheres, iterate_frontiers
from .network import (
    TINY,
    Network,
    compute_norms,
    pad_dimensions,
    rotate_to_principal_axes,
)
from .noise import Fit
from .settings import (
    EXACT_TOL,
    JITTER,
    LANDMARK_COUNT,
    MAX_ERROR_RATIO,
    MAX_LOG_ODDS,
    MAX_ROUNDS,
    NOISE_INFLATION,
    PERTURBATION_STD,
    RANSAC_DRAW_COUNT,
    RIDGE,
    ROUGH_TOL,
    ROUNDING_TOL,
    SEED_RADIUS,
)
from .stress import minimize_stress, run_lbfgs


def find_largest_patch(network: Network) -> tuple[Array, Array, float]:
    """Trilaterate from a few seeds, and return the patch with most interior nodes.

    Return its coordinates, its mask, and the fraction of nodes in its interior.
    """
    priority = make_rng().random(network.n) * network.degrees
    patches = []
    for _ in range(MAX_ROUNDS):
        X, placed = _build_simplex(network, priority.argmax())
        is_exact = _grow_patch(network, X, placed)
        is_interior = placed & (network.count_edges_to(~placed) == 0)
        patches.append((pad_dimensions(X, network.dim), placed, is_interior.mean()))
        priority[placed] = 0
        if not is_exact or 2 * np.count_nonzero(priority) <= network.n:
            break
    # Interior nodes count most, or a clique of anchors could win.
    return max(patches, key=lambda patch: (patch[2], patch[1].sum()))


def _build_simplex(network: Network, first: np.intp) -> tuple[Array, Array]:
    """Place a clique of up to dim + 1 nodes by pivoted Cholesky factorisation.

    Return the coordinates, with as many columns as the clique spans, and its mask.
    """

    def get_squared_ranges(node: np.intp) -> Array:
        row, squares = network.graph[[node]], np.full(network.n, np.nan)
        squares[row.indices] = row.data**2
        squares[node] = 0
        return squares

    base = get_squared_ranges(first)
    squared_heights = base.copy()  # Above the span; NaN unless adjacent to the clique.
    X = np.zeros(network.anchors.shape)
    placed = np.arange(network.n) == first
    for column in X.T:
        is_candidate = squared_heights > ROUNDING_TOL**2 * base + TINY
        if not is_candidate.any():
            break
        # Prefer a high pivot that leaves candidates for the next one.
        scores = squared_heights * (network.count_edges_to(is_candidate) + TINY) ** 2
        pivot = np.nanargmax(scores * is_candidate)
        products = (base + base[pivot] - get_squared_ranges(pivot)) / 2
        column += (products - X @ X[pivot]) / squared_heights[pivot] ** 0.5
        squared_heights -= column**2
        placed[pivot] = True
    return np.nan_to_num(X[:, : max(placed.sum() - 1, 1)]), placed


def _grow_patch(network: Network, X: Array, placed: Array) -> bool:
    """Add, in place, each node that meets its ranges to neighbours in no hyperplane.

    Return False if growth stopped because a whole frontier had residuals.
    """
    span = X.shape[1]
    # In a flat patch a small residual can be a large height, so none is allowed.
    tol = ROUNDING_TOL if span == network.dim else EXACT_TOL
    error_bound = EXACT_TOL
    for frontier in iterate_frontiers(network, placed, span):
        spheres = Spheres(network, X, frontier, placed, network.scales)
        x, _, scatters = spheres.trilaterate(1 / spheres.std)
        # Without this step each frontier would amplify the last one's round-off.
        x = spheres.step_gauss_newton(x, 1 / spheres.std, RIDGE)
        errors = spheres.sum(abs(spheres.compute_residuals(x))) / spheres.counts
        is_unique = scatters > (error_bound + ROUNDING_TOL) ** 2
        accepted = is_unique & (errors < tol)
        if not accepted.any() and is_unique.sum() > span + 1:
            return False
        X[frontier], placed[frontier] = x, accepted
        if (errors - error_bound) @ accepted > 0:
            patch = network.select_nodes(placed)
            X[placed] = minimize_stress(patch, X[placed], direct=True)
            # Minimise again only once the errors have grown.
            error_bound += MAX_ERROR_RATIO * patch.compute_residuals(X[placed]).std()
    return True


def initialize_isomap(network: Network) -> Array:
    """Return landmark Isomap (de Silva and Tenenbaum, 2004)."""
    rng = make_rng()
    # Nodes adjacent to all others come first, since their paths are accurate.
    is_remote = network.degrees != network.n - 1
    landmarks = np.argsort(is_remote + rng.random(network.n))[
        : LANDMARK_COUNT + network.dim
    ]
    paths = network.graph[landmarks].toarray()
    if any(is_remote[landmarks]):
        paths = dijkstra(network.grounded.graph, indices=landmarks)
    squares = np.nan_to_num(paths.T, posinf=0) ** 2
    Y = classical_scaling(squares[landmarks], min(network.dim, len(landmarks)))
    X = -centre(squares) @ np.linalg.pinv(Y, ROUGH_TOL).T / 2
    # Jitter separates coincident nodes, and lets a flat start leave its hyperplane.
    return network.align_to_anchors(rng.normal(pad_dimensions(X, network.dim), JITTER))


def perturb_configuration(
    network: Network, fit: Fit, rng: np.random.Generator
) -> Array:
    """Displace the worst-fitting nodes, descend in one more dimension, and project.

    This is dimension relaxation: a fold-over can open in the extra dimension.
    """
    misfits = network.average_incident(abs(fit.residuals).clip(TINY, 1))
    std = PERTURBATION_STD * (misfits / misfits.max()) ** rng.uniform(0, 2)
    X = rng.normal(pad_dimensions(fit.X, network.dim + 1).T, std * ~network.is_anchor).T
    # An apparent outlier may be an inlier across a fold-over, so it keeps some weight.
    X, _ = run_lbfgs(
        network, X, network.compute_huber_weights(fit.X, rng.random() ** 2)
    )
    return network.align_to_anchors(rotate_to_principal_axes(X)[:, :-1])


def multilaterate_incrementally(
    network: Network, fit: Fit, rng: np.random.Generator
) -> Array:
    """Keep one well-fitted neighbourhood, and place the other nodes by RANSAC.

    Shortest paths cannot tell the two walls of a corridor apart, so Isomap can twist
    it. Placing each node beside the last cannot.
    """
    X = fit.X.copy()
    misfits = network.sum_incident(abs(fit.residuals)) + TINY
    seed = [np.argmax(rng.uniform(0, network.degrees / misfits))]
    placed = (network.count_edges_to(seed) > 0) & (
        compute_norms(X - X[seed]) < SEED_RADIUS
    )
    placed[seed] = True
    std = NOISE_INFLATION * fit.std
    for _ in range(MAX_ROUNDS):
        for frontier in iterate_frontiers(network, placed, 0):
            nodes = frontier.repeat(RANSAC_DRAW_COUNT)
            spheres = Spheres(network, X, nodes, placed, std)
            x = spheres.refine_robustly(spheres.sample_intersections(rng))
            costs = spheres.compute_costs(x).reshape(-1, RANSAC_DRAW_COUNT)
            X[frontier] = x[costs.argmin(1) + np.arange(0, len(x), RANSAC_DRAW_COUNT)]
            # A node with a close second position waits, but half always advance.
            is_distinct = spheres.are_distinct(x - X[nodes]).reshape(costs.shape)
            costs -= costs.min(1, keepdims=True)
            margins = costs.min(1, where=is_distinct, initial=MAX_LOG_ODDS)
            placed[frontier] = margins >= np.median(margins)
    return network.align_to_anchors(X)
