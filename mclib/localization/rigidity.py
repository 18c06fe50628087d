"""Which nodes the ranges determine: generic global rigidity, and flat separators.

An equilibrium stress of X is one of every other generic solution too, so each of that
solution's coordinates is in the kernel of the stress matrix (Connelly; Gortler, Healy
and Thurston, 2010). Nodes on which the whole kernel is affine can only move affinely.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr, splu

from .._core.linalg import make_rng
from ..checks import Array
from ..geometry import rigidity_matrix
from .multilateration import Hyperplanes, Spheres, iterate_frontiers
from .network import Network, align_rigidly, compute_norms
from .settings import (
    EXACT_TOL,
    MAX_ERROR_RATIO,
    MAX_FACTORIZATION_COST,
    MAX_ITER,
    MAX_LOG_ODDS,
    MAX_ROUNDS,
    MIN_SEPARATION_Z,
    ROUNDING_TOL,
)
from .stress import run_lbfgs


def find_rigid_component(network: Network, X: Array, patch: Array) -> Array:
    """Return the nodes that are generically unique once the anchors are fixed.

    The trilaterated `patch` is rigid, and is fixed too if it holds all the anchors.
    """
    if not patch[network.is_anchor].all():
        patch = network.is_anchor
    if patch.all():
        return patch
    # Subtracting affine functions makes the kernel zero on any one affine basis.
    rigid = patch.copy()
    order = np.lexsort([network.degrees, network.count_edges_to(patch), patch])
    rigid[order[-network.dim - 1 :]] = True
    free = network.fix_nodes(X, patch)
    rng = make_rng()

    def sample_kernel(A: sparse.sparray) -> Array:
        """Return a random vector of the kernel of A, by sparse LU or else by LSQR."""
        v, tol = rng.normal(size=A.shape[1]), EXACT_TOL
        if free.factorization_cost > MAX_FACTORIZATION_COST:
            return v - A.T @ lsqr(A.T, v, 0, 0, 0, 1 / tol, MAX_ROUNDS * len(v))[0]
        shift = sparse.diags_array(np.repeat([tol, -tol], A.shape[::-1]))
        factors = splu((sparse.block_array([[None, A.T], [A, None]]) + shift).tocsc())
        for _ in range(2):  # Each scales a singular vector by 1 / (1 + (σ / tol)²).
            v = factors.solve(np.pad(tol * v, (0, A.shape[0])))[: len(v)]
        return v

    # Scaling the axes keeps the equilibrium stresses, and improves the conditioning.
    X = X / (X.std(axis=0) + EXACT_TOL) * X.std()
    R = rigidity_matrix(X, *free.edges)[:, ~patch.repeat(network.dim)]
    stress_matrix = free.C[:, ~patch].T * sample_kernel(R.T) @ free.C[:, ~rigid]
    motions = np.hypot(sample_kernel(stress_matrix), sample_kernel(stress_matrix))
    rigid[~rigid] = is_fixed = motions < ROUNDING_TOL
    return rigid if is_fixed.any() else patch


def find_partial_reflections(
    network: Network, X: Array, placed: Array, skipped: Array
) -> Array:
    """Return the nodes that can be reflected in a separator that is flat within noise.

    No test of the graph finds such a separator, but trilateration from the `placed`
    nodes stalls there, so the hyperplane at each stall is tried. `network.scales` must
    hold the standard deviations, and `skipped` the nodes known to be ambiguous.
    """
    is_open = ~skipped
    for _ in range(MAX_ITER):
        for frontier in iterate_frontiers(network, placed, network.dim):
            spheres = Spheres(network, X, frontier, placed, network.scales)
            x = X[frontier]
            image = spheres.trilaterate(1 / spheres.std)[1].reflect(x)
            changes = spheres.compute_residuals(image) - spheres.compute_residuals(x)
            is_unique = spheres.sum((changes / spheres.std) ** 2) > MAX_ERROR_RATIO**2
            is_unique |= ~spheres.are_distinct(image - x)
            placed[frontier] = is_unique & is_open[frontier]
        pending = is_open & ~placed
        if not pending.any():
            break
        counts = network.count_edges_to(placed)
        node = np.lexsort([network.degrees, counts, pending])[-1:]
        if counts[node] >= network.dim:
            spheres = Spheres(network, X, node, placed, network.scales)
            plane = spheres.trilaterate(1 / spheres.std)[1]
            is_open &= ~_try_reflection(network, X, plane, node, is_open)
        placed[node] = True
        placed &= is_open
    return ~is_open & ~skipped


def _try_reflection(
    network: Network, X: Array, plane: Hyperplanes, node: Array, counted: Array
) -> Array:
    """Return the side with fewer `counted` nodes if reflecting it fits, or no nodes."""
    heights = plane.compute_heights(X)
    # To first order the reflection changes a length by 2 hᵢ hⱼ / ℓ.
    changes = 2 * abs(heights[network.edges].prod(axis=0)) / network.scales
    # Noise tilts the hyperplane, which matters more for a distant edge.
    levers = 1 + compute_norms(X - plane.centroid)[network.edges[0]]
    sensitive = network.select_edges(
        changes > MIN_SEPARATION_Z * levers * network.ranges
    )
    labels = sensitive.component_labels
    side = labels == labels[node]
    other = ~side & (sensitive.degrees > 0)
    side = min(side, other, key=lambda s: (s @ network.is_anchor, sum(s & counted)))
    if side @ network.is_anchor or not side @ counted:
        return side & False
    weights = network.scales**-2
    Y, _ = run_lbfgs(network, np.where(side[:, None], plane.reflect(X), X), weights)
    increase = network.compute_residuals(Y) ** 2 - network.compute_residuals(X) ** 2
    is_distinct = compute_norms(align_rigidly(Y, ~side, X) - X) > abs(heights)
    return side & is_distinct & (weights @ increase < 2 * MAX_LOG_ODDS)
