"""`Location`, the result of `locate`, and its summary."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core.observations import Observations
from ..checks import Array, check_positive, format_count
from .multistart import Solution
from .network import Network, compute_norms
from .settings import EXACT_TOL, MAX_ERROR_RATIO, ROUNDING_TOL
from .uncertainty import Uncertainty, estimate_uncertainty
from .validation import are_ranges_squared, compute_held_out_errors

MAX_LISTED_COUNT = 6  # Labels in one message.


@dataclass(frozen=True, eq=False, repr=False)
class Location:
    """The result of `locate`. Print it for a summary.

    Everything but ``points`` and ``converged`` is computed on first access.

    Attributes
    ----------
    points : DataFrame or ndarray
        A row for each point, in the unit of the distances: in the anchors' frame, or
        else centred on the points' principal axes. A DataFrame if there are labels.
    converged : bool
        Whether the fit is exact, or is a local minimum that shows no sign of a
        fold-over, or that other starts reached too. It is False if part of the data
        is met exactly, and the rest is neither met nor clearly outliers.
    distances : Observations
        Every measurement, not squared.

    Examples
    --------
    >>> roads = mclib.from_entries(list("aabc"), list("bccd"), [3, 4, 5, 1])
    >>> fit = mclib.locate(roads, dim=2)
    >>> fit.exact, list(fit.undetermined)
    (True, ['d'])
    """

    points: Any
    converged: bool
    distances: Observations
    _labels: pd.Index
    _network: Network
    _solution: Solution
    _unit: float
    _is_outlier: Array
    _ignored_anchors: pd.Index

    @cached_property
    def exact(self) -> bool:
        """Whether every distance is met, to 10⁻⁹ of the median distance."""
        return self._solution.fit.is_exact

    @cached_property
    def misfit(self) -> float:
        """The norm of the residuals over that of the distances, without suspects."""
        inliers = ~self._is_outlier
        norm = max(np.linalg.norm(self.distances.values[inliers]), self._unit)
        return float(np.linalg.norm(self._residuals[inliers]) / norm)

    @cached_property
    def residuals(self) -> pd.DataFrame:
        """Every measurement, in decreasing order of absolute residual.

        The columns are ``row``, ``column``, ``given``, ``fitted`` and ``residual``,
        which is the given distance less the fitted one.
        """
        table = self._tabulate(np.arange(len(self.distances)), "fitted")
        return table.assign(residual=table.given - table.fitted)

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """The measurements that were excluded as outliers, the worst first.

        The columns are ``row``, ``column``, ``given`` and ``expected``.
        """
        return self._tabulate(np.flatnonzero(self._is_outlier), "expected")

    @cached_property
    def undetermined(self) -> pd.Index:
        """The points that the distances do not localise uniquely.

        Such a point may flex, or has a second position that fits within the noise, or
        has a standard error over five times the median. It keeps its most probable
        position in ``points``. If the anchors leave a reflection or a rotation
        undetermined, every other point is listed.
        """
        return self._labels[self._uncertainty.undetermined]

    @cached_property
    def uncertainty(self) -> Any:
        """Each point's r.m.s. error of position: a Series if there are labels.

        It is in the anchors' frame, or else after aligning the determined points. It
        covers any other position that fits about as well, and errors that the residuals
        show a point's distances to share. It is infinite for a point that may flex or
        be reflected with a cluster. It is zero for an anchor, and for a determined
        point in an exact fit without ``sigma``.
        """
        errors = self._uncertainty.standard_errors * self._unit
        if self.distances.row_labels is None:
            return errors
        return pd.Series(errors, self._labels, name="uncertainty")

    @cached_property
    def covariances(self) -> Array:
        """The covariance of each point's error, n × dim × dim; NaN if unbounded."""
        return self._uncertainty.covariances * self._unit**2

    def held_out(self, fraction: float = 0.1, seed: int = 0) -> pd.Series:
        """Hold out some pairs, fit again, and predict their distances.

        Suspects are not scored, nor is a pair that holding out left undetermined.

        Parameters
        ----------
        fraction : float
            The fraction of the pairs to hold out. At most 1,000 are held out.
        seed : int
            The seed that selects the pairs.

        Returns
        -------
        Series
            The r.m.s. error of ``locate``, of the shortest path and of the mean.
        """
        errors = compute_held_out_errors(
            self._network,
            self._solution.fit,
            self._uncertainty.undetermined,
            check_positive("fraction", fraction, 1),
            seed,
        )
        methods = ["locate", "shortest path", "mean distance"]
        return pd.Series(errors * self._unit, methods, name="RMS error")

    def plot(self) -> Any:
        """Draw the first two coordinates, with labels and error ellipses.

        Returns
        -------
        Figure
            Each undetermined point has a ring round it.
        """
        from .. import plots

        return plots.plot_points(
            np.asarray(self.points),
            self._uncertainty.undetermined,
            self._labels,
            np.nan_to_num(self.covariances),
        )

    def __repr__(self) -> str:
        n, dim = self.points.shape
        count = format_count(len(self.distances), "distance")
        state = (
            "converged"
            if self.converged
            else "NOT converged, so a better fit may exist"
        )
        lines = [
            f"{n:,} points in {dim}-D from {count}: {state}.",
            f"Relative misfit {self.misfit:.2g} ({self._describe_misfit()}).",
        ]
        if self._are_zeros_missing():
            lines.append("Do the zeros stand for missing distances? Those must be NaN.")
        errors = self._unit * self._uncertainty.standard_errors
        errors = errors[(errors > 0) & (errors < np.inf)]
        if any(errors > ROUNDING_TOL * self._unit):
            lines.append(f"Median standard error of a point: {np.median(errors):.2g}.")
        if len(self.suspects):
            pairs = pd.MultiIndex.from_frame(self.suspects[["row", "column"]])
            listed = format_labels(pairs, "distance")
            lines.append(f"Suspects (outliers, excluded from the fit): {listed}.")
        if len(self._ignored_anchors):
            listed = format_labels(self._ignored_anchors, "anchor")
            lines.append(f"Ignored, since they have no measurement: {listed}.")
        if axis_count := self._solution.free_axis_count:
            motion = "rotation" if axis_count > 1 else "reflection"
            lines.append(
                f"The anchors leave a {motion} undetermined: fixing the frame takes"
                f" {dim + 1} that span {dim}-D."
            )
        lines.append(f"Undetermined: {format_labels(self.undetermined, 'point')}.")
        if self._uncertainty.assumes_generic:
            lines.append(
                "The determined points are unique if generic: not all could be"
                " trilaterated, so a special layout may have a second solution."
            )
        return "\n".join(lines)

    def _describe_misfit(self) -> str:
        if self.exact:
            return "exact"
        if self.misfit < EXACT_TOL and len(self.suspects):
            return "exact, but for the suspects"
        if are_ranges_squared(self._network, self._solution.fit):
            return "not exact, but the square roots fit far better: try squared=True"
        return "not exact: noise, too few dimensions, or a local minimum"

    def _are_zeros_missing(self) -> bool:
        """Return whether zero distances are fitted as long, or are the majority."""
        is_zero = self.distances.values == 0
        # Coincident points and rounding give zeros that are fitted far shorter.
        is_long = np.sum(MAX_ERROR_RATIO * self._residuals[is_zero] + self._unit) < 0
        return not self.exact and bool(is_long or is_zero.mean() > 1 / 2)

    def _tabulate(self, indices: Array, fitted_name: str) -> pd.DataFrame:
        indices = indices[np.argsort(-abs(self._residuals[indices]))]
        labels, given = self._labels.to_flat_index(), self.distances.values[indices]
        return pd.DataFrame(
            {
                "row": labels[self.distances.rows[indices]],
                "column": labels[self.distances.columns[indices]],
                "given": given,
                fitted_name: given - self._residuals[indices],
            }
        )

    @cached_property
    def _residuals(self) -> Array:
        X, table = self._solution.fit.X, self.distances
        return table.values - self._unit * compute_norms(
            X[table.rows] - X[table.columns]
        )

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return estimate_uncertainty(self._network, self._solution)


def format_labels(labels: pd.Index, noun: str) -> str:
    """Return the count of `labels` and the first few, for a message."""
    if not len(labels):
        return "none"
    listed = ", ".join(map(repr, labels[:MAX_LISTED_COUNT].tolist()))
    ellipsis = ", …" if len(labels) > MAX_LISTED_COUNT else ""
    return f"{format_count(len(labels), noun)} ({listed}{ellipsis})"
