"""Render each figure as a PNG with one draw, where IPython's renderer needs two.

IPython draws a figure to find its bounding box, and then again to crop it. Constrained
layout usually fills the canvas already, and then the first draw is the result.
"""

import io
from functools import cache
from typing import Any

from IPython.core.pylabtools import print_figure
from matplotlib.backends import backend_agg
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

MAX_MARGIN = 0.15  # inches; a wider one is cropped


def _fills_canvas(figure: Figure) -> bool:
    """Return whether a drawn figure is neither clipped nor has a wide margin."""
    left, bottom, right, top = figure.get_tightbbox().extents
    width, height = figure.get_size_inches()
    margins = left, bottom, width - right, height - top
    return all(0 <= margin <= MAX_MARGIN for margin in margins)


def render_png(figure: Figure) -> bytes | None:
    """Return the figure as a PNG, or None if it is empty."""
    is_laid_out = figure.axes and figure.get_constrained_layout()
    if is_laid_out and isinstance(figure.canvas, FigureCanvasAgg):
        buffer = io.BytesIO()
        figure.canvas.print_png(buffer)
        if _fills_canvas(figure):
            return buffer.getvalue()
    return print_figure(figure)


def load_ipython_extension(shell: Any) -> None:
    shell.config.InlineBackend.figure_formats = set()  # or its renderer takes priority
    Figure._repr_png_ = render_png  # type: ignore[attr-defined]
    # Parsed formulas are cached per parser, and each figure would create its own.
    backend_agg.MathTextParser = cache(MathTextParser)  # type: ignore[assignment, misc]
