"""The book's figure style, and the plots that several pages share.

``METHOD_COLORS`` maps each method's name to its colour, so that a method has one colour
in every figure.

>>> from mclib import plots
>>> plots.METHOD_COLORS["ALS"]
'#E69F00'
"""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
lazy import pandas as pd

from .checks import Array
from .theory.driver import Run

# Okabe and Ito's colour-blind-safe palette, as matplotlib's "C0" to "C6".
COLORS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
# One colour for each method, in every figure that compares methods.
METHOD_COLORS = {
    "gradient descent": "#0072B2",
    "heavy ball": "#D55E00",
    "Nesterov": "#009E73",
    "scaled gradient descent": "#CC79A7",
    "ALS": "#E69F00",
    "Gauss-Newton": "#56B4E9",
    "IHT": "#000000",
    "nuclear norm": "#882255",
    "stochastic gradient descent": "#999933",
}
MAX_SCALE_RATIO = 10  # Columns whose magnitudes differ by more are standardised.
CLIP_PERCENTILE = 0.5  # at each end of a colour scale, so that outliers do not set it
MAX_TICK_COUNT = 14
MAX_LABEL_LENGTH = 18
MAX_ANNOTATION_COUNT = 40  # More labels would hide the points.
SMALL_MARKER_POINT_COUNT = 300  # From this many points, the markers are small.
CONFIDENCE_LEVEL = 0.9  # of the ellipses


class _SingleDisplayFigure(Figure):
    """A figure that closes when displayed, so that a notebook draws it once."""

    def _repr_mimebundle_(self, **_: Any) -> None:
        plt.close(self)


def style() -> None:
    """Apply the book's style. Its opaque background also suits a dark theme.

    Examples
    --------
    >>> from mclib import plots
    >>> plots.style()
    """
    plt.rc("figure", figsize=(6.4, 3.8), dpi=120, facecolor="white")
    plt.rc("figure.constrained_layout", use=True)
    plt.rc("axes", prop_cycle=plt.cycler(color=COLORS), titlesize="medium")
    plt.rc("axes.spines", top=False, right=False)
    plt.rc("font", size=11)
    plt.rc("legend", frameon=False, fontsize="small")


def convergence(ax: Axes, result: Run, rho: float | None = None, **line: Any) -> None:
    """Plot a run's first measure on a log scale, with the slope ρᵏ dashed above it.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        Where to draw.
    result : Run
        The result of `run`.
    rho : float, optional
        The predicted rate.
    **line
        Options for the solid line, such as its ``label``.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from mclib import plots
    >>> ax = Figure().subplots()
    >>> plots.convergence(ax, mclib.run(0.5 ** np.arange(20), abs), rho=0.5)
    >>> [line.get_linestyle() for line in ax.lines]
    ['-', '--']
    """
    k = result.k
    errors = result.history.reshape(len(k), -1)[:, 0]
    (solid,) = ax.semilogy(k, errors, **line)
    if rho is not None:
        log_predicted = np.log(3 * errors[-1]) + (k - k[-1]) * np.log(rho)
        is_visible = log_predicted <= np.log(10 * errors.max())
        predicted = np.exp(log_predicted[is_visible])
        ax.semilogy(k[is_visible], predicted, "--", color=solid.get_color(), lw=1)
    ax.set(xlabel="step $k$", ylabel="error")


def plot_completion(observed: Any, filled: Any) -> Figure:
    """Draw a table beside its completion, on one colour scale.

    Both are arrays or DataFrames. Missing entries are grey, and columns in different
    units are standardised.
    """
    rows, columns = pd.DataFrame(filled).axes
    observed_frame = pd.DataFrame(np.asarray(observed))
    filled_frame = pd.DataFrame(np.asarray(filled))
    colorbar_label = "value"
    magnitude = observed_frame.abs().quantile(0.9).replace(0, np.nan)
    if magnitude.max() > MAX_SCALE_RATIO * magnitude.min():
        mean = observed_frame.mean()
        std = observed_frame.std().replace(0, np.nan).fillna(1)
        observed_frame = (observed_frame - mean) / std
        filled_frame = (filled_frame - mean) / std
        colorbar_label = "standardised value"
    color_norm = plt.Normalize(
        *np.nanpercentile(observed_frame, [CLIP_PERCENTILE, 100 - CLIP_PERCENTILE])
    )
    colormap = plt.get_cmap("viridis").with_extremes(bad="0.85")
    fig, axes = plt.subplots(
        1, 2, sharey=True, layout="constrained", FigureClass=_SingleDisplayFigure
    )
    for ax, values, title in zip(
        axes, (observed_frame, filled_frame), ("observed", "filled"), strict=True
    ):
        image = ax.imshow(
            values, colormap, color_norm, aspect="auto", interpolation="nearest"
        )
        ax.set_title(title)
        _set_tick_labels(ax.xaxis, columns, "column")
        ax.tick_params("x", labelrotation=90)
    _set_tick_labels(axes[0].yaxis, rows, "row")
    fig.colorbar(image, ax=axes, label=colorbar_label)
    return fig


def plot_points(
    X: Array, undetermined: Array, labels: Any = None, covariances: Array | None = None
) -> Figure:
    """Plot the points' first two coordinates, and circle the `undetermined` ones.

    Up to 40 points are annotated with their `labels`: all, or else the undetermined.
    Each finite covariance, of shape dim × dim, is drawn as an ellipse.
    """
    fig, ax = plt.subplots(layout="constrained", FigureClass=_SingleDisplayFigure)
    xy = np.pad(X, ((0, 0), (0, 1)))[:, :2]
    ax.plot(
        *xy.T, ".", color=COLORS[0], ms=6 if len(X) < SMALL_MARKER_POINT_COUNT else 2
    )
    if covariances is not None and np.any(covariances):
        draw_ellipses(ax, xy, np.pad(covariances, ((0, 0), (0, 1), (0, 1)))[:, :2, :2])
        ax.plot([], [], color=COLORS[2], label=f"{CONFIDENCE_LEVEL:.0%} ellipse")
    if len(xy[undetermined]):
        ax.plot(
            *xy[undetermined].T, "o", mfc="none", color=COLORS[1], label="undetermined"
        )
    annotated = np.arange(len(X))
    if len(X) > MAX_ANNOTATION_COUNT:
        annotated = annotated[undetermined]
    if labels is not None and len(annotated) <= MAX_ANNOTATION_COUNT:
        for k in annotated:
            name = _format_label(labels[k])
            ax.annotate(name, xy[k], (4, 4), textcoords="offset points", size=8)
    if ax.get_legend_handles_labels()[0]:
        fig.legend(loc="outside upper center", ncols=2)
    ax.margins(0.1)
    ax.set(aspect="equal", xlabel="first coordinate", ylabel="second coordinate")
    return fig


def draw_ellipses(ax: Axes, centers: Array, covariances: Array, **options: Any) -> None:
    """Draw the 90% confidence ellipse of each two-dimensional Gaussian.

    Parameters
    ----------
    ax : Axes
        Where to draw.
    centers, covariances : array
        The means, n × 2, and the covariances, n × 2 × 2. An infinite one is skipped.
    **options
        Passed to matplotlib's ``EllipseCollection``.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from mclib import plots
    >>> plots.draw_ellipses(Figure().gca(), np.zeros((1, 2)), np.eye(2)[None])
    """
    is_finite = np.isfinite(covariances).all(axis=(1, 2))
    variances, axes = np.linalg.eigh(covariances[is_finite])
    # The square root of the quantile of χ² with two degrees of freedom.
    radius = np.sqrt(-2 * np.log(1 - CONFIDENCE_LEVEL))
    widths, heights = 2 * radius * np.sqrt(variances.clip(0)).T
    x, y = axes[:, :, 0].T
    angles = np.degrees(np.arctan2(y, x))
    defaults = {"facecolors": "none", "edgecolors": COLORS[2], "linewidths": 0.8}
    options = defaults | options
    offset_options = {"offsets": centers[is_finite], "offset_transform": ax.transData}
    ax.add_collection(
        EllipseCollection(
            widths, heights, angles, units="xy", **offset_options, **options
        )
    )


def _set_tick_labels(axis: Axis, labels: pd.Index, title: str) -> None:
    ticks = np.arange(0, len(labels), -(-len(labels) // MAX_TICK_COUNT))
    axis.set_ticks(ticks, [_format_label(labels[k]) for k in ticks], fontsize="x-small")
    axis.set_label_text(title if labels.name is None else _format_label(labels.name))


def _format_label(label: Any) -> str:
    """Truncate a label, and escape dollar signs, which would start mathtext."""
    text = str(label).removesuffix(" 00:00:00")
    if len(text) > MAX_LABEL_LENGTH:
        text = text[: MAX_LABEL_LENGTH - 1] + "…"
    return text.replace("$", r"\$")
