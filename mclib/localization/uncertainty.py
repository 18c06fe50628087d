"""Each node's covariance and whether it is determined, from all the evidence.

The covariance is the sum of three terms: the first-order one, the variance that a
node's ranges share, and the displacement to its most harmful alternative position.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import cg
from scipy.special import expit

from .._core.linalg import make_linear_operator, make_rng
from ..checks import Array
from ..geometry import centre
from .initialization import find_largest_patch
from .multilateration import find_flips
from .multistart import Solution
from .network import Network, align_rigidly, compute_norms
from .noise import Fit, estimate_shared_variance, evaluate_fit
from .rigidity import find_partial_reflections, find_rigid_component
from .settings import (
    CG_PROBE_COUNT,
    CHEAP_FACTORIZATION_COST,
    LU_PROBE_COUNT,
    MAX_ERROR_RATIO,
    MAX_ITER,
    MAX_LOG_ODDS,
    MIN_SEPARATION_Z,
    NOISE_INFLATION,
    REFINEMENT_STEPS,
    RIDGE,
    ROUGH_TOL,
    ROUNDING_TOL,
)
from .stress import build_jacobian, build_normal_matrix, factorize


class Uncertainty(NamedTuple):
    covariances: Array  # n × dim × dim; NaN if a node may flex or reflect in a cluster.
    standard_errors: Array  # The roots of their traces; infinite for NaN.
    undetermined: Array  # Those nodes, and ambiguous or imprecise ones.
    assumes_generic: bool  # Whether some determined node was not trilaterated.


def estimate_uncertainty(network: Network, solution: Solution) -> Uncertainty:
    """Assess a solution on its inliers."""
    fit, X = solution.fit, solution.fit.X
    is_free = ~network.is_anchor
    patch = solution.trilaterated & (not network.sigma)
    covariances = np.zeros((*X.shape, network.dim))
    displacements = np.zeros(X.shape)
    unbounded = is_free & (solution.free_axis_count > 1)
    sample = network.subsample
    sample_fit = evaluate_fit(sample, X) if network.is_dense else fit
    if not patch.all():
        displacements = _find_flip_displacements(sample, sample_fit, ~patch)
        patch, is_bounded = _find_bounded(sample, sample_fit, patch, displacements)
        unbounded |= is_free & ~is_bounded
    undetermined = unbounded | displacements.any(1)
    reference = is_free & ~undetermined
    reference |= not reference.any()
    if network.sigma or not fit.is_exact:
        covariances = _estimate_covariances(network, fit, reference)
        undetermined |= _find_imprecise(covariances, reference)
        variance = estimate_shared_variance(sample, sample_fit)
        covariances += (variance + solution.anchor_variance) * np.eye(network.dim)

    threshold = np.linalg.trace(covariances) ** 0.5 + fit.std.mean()
    threshold = MIN_SEPARATION_Z * threshold + ROUGH_TOL
    for Y, log_odds in solution.alternatives:
        mask = reference
        # Without anchors, align on the nodes that agree best.
        for _ in range(REFINEMENT_STEPS * is_free.all()):
            Y = align_rigidly(Y, mask & reference, X)
            distances = compute_norms(Y - X)
            mask = distances < threshold.clip(2 * np.median(distances[reference]))
        is_distinct = (compute_norms(Y - X) > threshold) & (log_odds < MAX_LOG_ODDS)
        undetermined |= is_distinct
        shifts = (Y - X) * _weigh_alternative(log_odds)
        is_distinct &= compute_norms(shifts) > compute_norms(displacements)
        displacements[is_distinct] = shifts[is_distinct]
    covariances += displacements[:, :, None] * displacements[:, None]
    covariances[unbounded] = np.nan
    covariances[~is_free] = 0
    errors = np.where(unbounded, np.inf, np.linalg.trace(covariances) ** 0.5)
    undetermined = is_free & (undetermined | bool(solution.free_axis_count))
    return Uncertainty(covariances, errors, undetermined, not all(patch | undetermined))


def _weigh_alternative(log_odds: Array | float) -> Array:
    """Return the root of an alternative's probability, with its log odds halved.

    Tempering keeps even a barely plausible alternative within five standard errors.
    """
    return expit(-log_odds / 2) ** 0.5


def _find_flip_displacements(network: Network, fit: Fit, mask: Array) -> Array:
    """Return each node's largest weighted displacement to a plausible position."""
    # The fit chose every node's better side, so the noise is inflated twice.
    inflation = NOISE_INFLATION**2
    # If all the other nodes are coplanar, a flip only reflects the whole map.
    X = centre(fit.X)
    scatters = X.T @ X / len(X) - X[:, :, None] * X[:, None] / (len(X) - 1)
    tol = inflation * fit.std.mean() + ROUNDING_TOL
    mask &= np.linalg.eigvalsh(scatters)[:, 0] > tol**2
    nodes, shifts, log_odds = find_flips(network, fit, mask, inflation)
    shifts *= _weigh_alternative(log_odds)[:, None]
    order = compute_norms(shifts).argsort()  # The last assignment to a node wins.
    displacements = np.zeros(fit.X.shape)
    displacements[nodes[order]] = shifts[order]
    return displacements


def _find_bounded(
    network: Network, fit: Fit, patch: Array, displacements: Array
) -> tuple[Array, Array]:
    """Return a trilaterated patch, and the nodes that no flex or reflection moves."""
    network = replace(network, scales=NOISE_INFLATION**2 * fit.std)
    network = network.select_edges(fit.inliers)
    placed = network.is_anchor | (patch & patch[network.is_anchor].all())
    if not patch.any():  # The fitted configuration's own distances are exact.
        exact = replace(network, ranges=network.compute_lengths(fit.X))
        patch = find_largest_patch(exact.grounded)[1]
    rigid = find_rigid_component(network, fit.X, patch)
    network = network.select_edges_within(rigid)
    skipped = displacements.any(1) | ~rigid
    return patch, rigid & ~find_partial_reflections(network, fit.X, placed, skipped)


def _estimate_covariances(network: Network, fit: Fit, reference: Array) -> Array:
    """Return n × dim × dim blocks, in the anchors' frame or aligned on `reference`.

    Range errors ξ move the nodes by w, where UᵀWU w = UᵀWξ. A small network is solved
    for a basis of the ξ, which is exact. A large one is solved for a few random draws,
    with the covariance under fixed neighbours as a control variate.
    """
    X, std = fit.X, fit.std
    weights = fit.inliers / network.scales**2
    # A weak Gaussian prior keeps each node within the extent of the network.
    prior_variance = X.var() + 1
    ridge = np.mean(weights * std**2) / prior_variance + RIDGE
    inverses = np.linalg.inv(_sum_blocks(network, X, weights, ridge))
    rhs_std = weights * std
    local = _sum_blocks(network, X, rhs_std**2, ridge**2 * prior_variance)
    local = inverses @ local @ inverses
    m = len(std)
    is_floating = not network.is_anchor.any()
    if network.is_dense and is_floating:
        return local  # The errors of so many neighbours average out.

    direct = network.is_small or network.factorization_cost < CHEAP_FACTORIZATION_COST
    count = LU_PROBE_COUNT if direct else CG_PROBE_COUNT
    draws = make_rng().normal(0, count**-0.5, (m, count))
    U = build_jacobian(network, X)
    H = build_normal_matrix(U, weights, ridge)
    rhs = U.T * rhs_std @ (np.eye(m) if network.is_small else draws)
    rhs = rhs.reshape(*X.shape, -1)
    if direct:
        errors = factorize(H)(rhs)
    else:
        A = make_linear_operator(H.dot, (X.size, count))
        M = make_linear_operator(lambda V: inverses @ V, rhs.shape)
        errors, _ = cg(A, rhs.ravel(), rtol=ROUGH_TOL, maxiter=MAX_ITER, M=M)
        errors = errors.reshape(rhs.shape)
    if is_floating:
        # One imprecise node must not rotate the frame of all the others.
        errors = _remove_rigid_motions(
            X, errors, reference & ~_find_imprecise(local, reference)
        )
    local_errors = inverses @ rhs
    values, vectors = np.linalg.eigh(
        errors @ errors.mT + local - local_errors @ local_errors.mT
    )
    return vectors * values.clip(0)[:, None] @ vectors.mT


def _find_imprecise(covariances: Array, reference: Array) -> Array:
    """Return the nodes whose standard errors are far above the `reference` median."""
    variances = np.linalg.trace(covariances)
    return variances > MAX_ERROR_RATIO**2 * np.median(variances[reference])


def _sum_blocks(network: Network, X: Array, weights: Array, ridge: float) -> Array:
    """Return the diagonal blocks of Uᵀ Diag(weights) U + ridge I."""
    E = np.subtract(*X.take(network.edges, 0))
    weights = weights / compute_norms(E) ** 2
    blocks = [[network.sum_incident(weights * a * b) for a in E.T] for b in E.T]
    return np.transpose(blocks) + ridge * np.eye(network.dim)


def _remove_rigid_motions(X: Array, errors: Array, reference: Array) -> Array:
    """Subtract the rigid motions that best match `errors` on the `reference` nodes."""
    dim = X.shape[1]
    generators = np.eye(dim * (dim + 1)).reshape(-1, dim + 1, dim)
    generators[:, :dim] -= generators[:, :dim].mT  # Antisymmetric, with a translation.
    motions = np.dstack(np.c_[X, np.ones(len(X))] @ generators)
    coefficients = np.linalg.lstsq(
        np.concatenate(motions[reference]), np.concatenate(errors[reference])
    )[0]
    return errors - motions @ coefficients
