"""`locate`: argument checks, scaling, and the call of the solver."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..checks import Array, check_integer
from ..io import get_labels, read_ranges
from ..io.anchors import read_anchors
from ..io.distances import read_sigma
from .anchors import solve_with_anchors
from .multistart import solve_network
from .network import Network, rotate_to_principal_axes
from .result import MAX_LISTED_COUNT, Location, format_labels
from .settings import ROUNDING_TOL, SAMPLE_SIZE


def locate(
    distances: Any,
    dim: int,
    squared: bool = False,
    anchors: Any = None,
    sigma: Any = None,
) -> Location:
    """Find coordinates from some of the distances between points, by least squares.

    The stress is minimised from trilateration or landmark Isomap, with restarts.
    Outliers are detected under a contaminated normal model, and excluded.

    Parameters
    ----------
    distances : array, DataFrame or Observations
        A square table with NaN for a missing entry, a masked or sparse array, or the
        result of ``from_entries``. One triangle is enough. A pair may be measured both
        ways, or many times, and every measurement counts. A value slightly below zero
        is fitted as zero.
    dim : int
        The number of coordinates of a point.
    squared : bool
        Whether the table holds the squares of the distances.
    anchors : DataFrame or mapping, optional
        Known coordinates, by label or, if the table has none, by index. Those points
        stay fixed, and the rest are returned in their frame. An anchor with no
        measurement is ignored, so ``anchors=fit.points`` adds new points to a map.
        Without anchors the points are found up to a rigid motion and a reflection.
    sigma : float, array, DataFrame or Observations, optional
        The known standard deviation of each distance (never of its square), as one
        number or in the form of ``distances``. A measurement is weighted by 1/sigma².
        ``uncertainty`` uses these values unless the residuals are significantly larger.

    Returns
    -------
    Location

    Raises
    ------
    ValueError
        If the points are disconnected, or the distances contradict an anchor or the
        anchors' unit.

    References
    ----------
    V. de Silva and J. B. Tenenbaum, Sparse multidimensional scaling using landmark
    points, 2004.

    S. J. Gortler, A. D. Healy and D. P. Thurston, Characterizing generic global
    rigidity, 2010.

    Examples
    --------
    >>> ranges = mclib.from_entries(["a", "b", "c"], ["tag"] * 3, [5.0, 4.0, 3.0])
    >>> beacons = {"a": (0, 0), "b": (3, 0), "c": (0, 4)}
    >>> fit = mclib.locate(ranges, dim=2, anchors=beacons, sigma=0.1)
    >>> fit.points.loc["tag"].round(6).tolist()
    [3.0, 4.0]
    >>> print(f"{fit.uncertainty['tag']:.2f}")
    0.12
    """
    table = read_ranges(distances)
    if squared:
        table = replace(table, values=np.sqrt(table.values.clip(0)))
    labels = get_labels(table)[0]
    dim = check_integer("dim", dim, 1, len(labels))
    known, ignored, axis_labels = read_anchors(anchors, labels, dim)
    is_anchor = ~np.isnan(known[:, 0])
    origin = known[is_anchor].mean(axis=0) if is_anchor.any() else 0
    sample = table.values[:: 1 + len(table) // SAMPLE_SIZE]
    unit = np.median(sample[sample > 0]) if sample.max() > 0 else 1.0
    scales, typical_sigma = np.broadcast_to(1.0, len(table)), 0.0
    if sigma is not None:
        scales = read_sigma(sigma, distances)
        typical_sigma = np.median(scales)
        scales = scales / typical_sigma
    network = Network(
        np.array([table.rows, table.columns]),
        table.values.clip(0) / unit,
        scales,
        (known - origin) / unit,
        typical_sigma / unit,
        _find_resolution(sample, unit),
    )
    ignored = ignored.append(labels[is_anchor & ~network.is_measured_anchor])
    if len(ignored) and network.is_measured_anchor.sum() <= dim:
        raise ValueError(
            f"anchors needs {dim + 1} points that occur in distances, such as"
            f" {labels[:1].tolist()[0]!r}; these do not:"
            f" {format_labels(ignored, 'anchor')}"
        )
    _check_connected(network, labels)

    is_measured = np.ones(len(table), bool)
    if is_anchor.any():
        # Distances computed from the anchors' coordinates would bias the noise low.
        is_computed = abs(network.compute_residuals(network.anchors)) < ROUNDING_TOL
        is_measured = ~is_computed | is_computed.all()
        network = network.select_edges(is_measured)
        solution = solve_with_anchors(network, labels.tolist())
    else:
        solution = solve_network(network)
        solution.fit.X[:] = rotate_to_principal_axes(solution.fit.X)
    points: Any = np.where(is_anchor[:, None], known, solution.fit.X * unit + origin)
    if table.row_labels is not None:
        points = pd.DataFrame(points, labels, axis_labels)
    is_outlier = np.zeros(len(table), bool)
    is_outlier[is_measured] = ~solution.fit.inliers
    return Location(
        points,
        solution.converged,
        table,
        labels,
        network,
        solution,
        unit,
        is_outlier,
        ignored,
    )


def _find_resolution(ranges: Array, unit: float) -> float:
    """Return the greatest common divisor of decimal ranges over `unit`, or else 0."""
    last_digit = 10 ** np.floor(np.log10(ROUNDING_TOL * unit))
    multiples = np.rint(ranges / last_digit).clip(max=2**53).astype(int)
    step = np.gcd.reduce(multiples) * last_digit / unit
    # A step of one median range is a lattice spacing, not a resolution.
    return step * (ROUNDING_TOL < step < 1 - ROUNDING_TOL)


def _check_connected(network: Network, labels: pd.Index) -> None:
    components = network.subsample.grounded.component_labels
    if components.any():
        largest = np.argsort(-np.bincount(components))[:MAX_LISTED_COUNT]
        listed = [format_labels(labels[components == k], "point") for k in largest]
        raise ValueError(
            f"distances has {components.max() + 1} disconnected parts, the largest"
            f" being {'; '.join(listed)}"
        )
