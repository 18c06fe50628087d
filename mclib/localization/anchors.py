"""Fitting with anchors: the shape first, then its alignment, then a check of both."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from ..checks import Array
from ..geometry import centre
from .multilateration import Hyperplanes
from .multistart import Solution, solve_network
from .network import TINY, Network
from .settings import (
    ANCHOR_TOL,
    LANDMARK_COUNT,
    MAX_ERROR_RATIO,
    MAX_LOG_ODDS,
    MIN_IMPROVEMENT,
    MIN_SEPARATION_Z,
    ROUNDING_TOL,
)
from .uncertainty import estimate_uncertainty


def solve_with_anchors(network: Network, labels: list) -> Solution:
    """Fit the ranges alone. Use that shape to start the fit and test the anchors."""
    released = replace(network, anchors=network.anchors * np.nan)
    shape = solve_network(released)
    anchors = network.anchors[network.is_measured_anchor]
    scatters, axes = np.linalg.eigh(centre(anchors).T @ centre(anchors))
    plane = Hyperplanes(anchors.mean(axis=0), axes[:, 0])
    X = network.align_to_anchors(shape.fit.X)
    # If the anchors are nearly coplanar, both orientations may fit.
    solution = solve_network(network, network.align_to_anchors(plane.reflect(X)), X)
    fit = solution.fit

    # The likelihood-ratio test of the anchors.
    if fit.cost > shape.fit.cost + MAX_LOG_ODDS + anchors.size:
        errors = estimate_uncertainty(released, shape).standard_errors
        variance = _check_anchors(network, shape.fit.X, errors, labels)
        solution = solution._replace(anchor_variance=variance)

    # Reflecting the map along an axis moves each anchor by twice its height.
    tol = MIN_SEPARATION_Z * fit.std.mean() + ROUNDING_TOL
    is_free = scatters < (tol / 2) ** 2
    if np.any(abs((fit.X - plane.centroid) @ axes[:, is_free]) > tol):
        solution.alternatives.append((plane.reflect(fit.X), 0))
        return solution._replace(free_axis_count=is_free.sum())
    return solution


def _check_anchors(network: Network, X: Array, errors: Array, labels: list) -> float:
    """Return the mean squared error of the distances among the anchors, given X.

    Raise ValueError if an error is both significant and above `ANCHOR_TOL`.
    """
    nodes = np.flatnonzero(network.is_anchor & (errors < ANCHOR_TOL))
    others = nodes[:LANDMARK_COUNT]
    given = cdist(network.anchors[nodes], network.anchors[others])
    measured = cdist(X[nodes], X[others])
    differences = abs(given - measured)
    tol = MAX_ERROR_RATIO * np.add.outer(errors[nodes], errors[others])
    if np.all(differences < tol + ANCHOR_TOL):
        return np.sum(differences**2) / max(differences.size, 1)
    log_ratios = np.log((measured / (given + TINY))[measured > 0])
    if abs(log_ratios.mean()) > MIN_IMPROVEMENT * log_ratios.std():
        raise ValueError(
            f"distances puts the anchors {np.exp(log_ratios.mean()):.4g} times as"
            " far apart as their coordinates do; give anchors and distances in the same"
            " unit, and project latitude and longitude first"
        )
    name = labels[nodes[differences.sum(1).argmax()]]
    raise ValueError(
        f"anchor {name!r} contradicts distances, which put it elsewhere relative to the"
        " other anchors; correct its coordinates, or remove it from anchors"
    )
