"""Notebook outputs for the chapters: checked claims, quoted numbers and sliders."""

import base64
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from IPython.display import display
lazy import matplotlib.pyplot as plt
lazy from matplotlib.figure import Figure
lazy from tqdm import tqdm

KINDS = ("proved", "cited", "observed", "statistical")
VERDICT_SYMBOLS = {"holds": "✓", "fails": "✗", "not applicable": "?"}
# Jupyter has none of the site's styles. These suit light and dark themes.
ALERT_STYLES = {
    "fails": "border-left: 6px solid #d72d47; background-color: rgba(215,45,71,0.2)",
    "not applicable": "border-left: 6px solid #d98a1a",
}
# One letter and its subscript, as in λ_min or κ_M, but not as in local_rate.
SUBSCRIPT_PATTERN = re.compile(
    r"(?<![A-Za-z_])([^\W\d_])_([A-Za-z0-9]+)(?![A-Za-z0-9_])"
)
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
MIN_SCIENTIFIC_VALUE = 1e6
# MyST-NB's format, written here so that a notebook does not need Sphinx.
GLUE_MIME_PREFIX = "application/papermill.record/"
SHOW_CONTROL_SCRIPT = "this.parentNode.querySelector('label').style.display = ''"
SHOW_FRAME_SCRIPT = (
    "this.closest('div').querySelectorAll('img').forEach((frame, k) => {"
    "frame.style.display = k == this.value ? 'block' : 'none';"
    "if (k == this.value)"
    " this.ariaValueText = this.nextSibling.value = frame.dataset.value})"
)


class Output(dict[str, str]):
    """A MIME bundle. Outside a notebook, its first format is printed."""

    def __str__(self) -> str:
        return next(iter(self.values()))


class Comparison(NamedTuple):
    """A measurement x and its bounds. It fails if `excess` is positive.

    `excess` is the distance by which x lies outside [low, high], minus `tolerance`.
    """

    x: float
    low: float
    high: float
    tolerance: float
    excess: float


def claim(
    statement: str,
    measured: Any,
    *,
    kind: str,
    equals: Any = None,
    rtol: float = 0.0,
    atol: float = 0.0,
    at_most: Any = None,
    at_least: Any = None,
    given: Mapping[str, Any] | None = None,
) -> None:
    """Check a measurement against a prediction or bounds, and show the verdict.

    A failure raises nothing: the book's build reads the verdicts, and stops.

    Parameters
    ----------
    statement : str
        What is claimed, as a sentence.
    measured : array_like
        Arrays are compared entry by entry, and the worst entry is shown.
    kind : str
        "proved", "cited", "observed" or "statistical".
    equals : array_like
        The predicted value.
    at_most, at_least : array_like
        The required bounds, one or both, in place of `equals`.
    rtol, atol : float
        The relative and absolute tolerance.
    given : dict, optional
        Each hypothesis, and whether it is met. If one is not, the claim does not apply.

    Examples
    --------
    >>> from mclib.notebook import claim
    >>> claim("Two and two make four", 2 + 2, equals=4, kind="proved")
    ✓ Holds. Two and two make four (proved: measured 4, predicted 4, exactly)
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {KINDS}, not {kind!r}")
    if (equals is None) == (at_most is None and at_least is None):
        raise ValueError(
            "a claim needs either equals, or one or both of at_most and at_least"
        )
    if equals is not None:
        at_least = at_most = equals
    worst = _find_worst_entry(measured, at_least, at_most, rtol, atol)
    verdict = "holds" if worst.excess <= 0 else "fails"
    detail = _format_comparison(worst, np.asarray(measured), equals is not None)
    violated = [name for name, met in (given or {}).items() if not np.all(met)]
    if violated:
        verdict = "not applicable"
        detail = "these parameters break a hypothesis: " + "; ".join(violated)
    record = {
        "statement": statement,
        "kind": kind,
        "verdict": verdict,
        "detail": detail,
        "measured": _to_json_number(worst.x),
        "low": _to_json_number(worst.low),
        "high": _to_json_number(worst.high),
    }
    display(_render_verdict(record), raw=True, metadata={"mclib_claim": record})


def _find_worst_entry(
    measured: Any, low: Any, high: Any, rtol: float, atol: float
) -> Comparison:
    """Return the entry with the largest excess. A non-finite entry fails."""
    low = -np.inf if low is None else low
    high = np.inf if high is None else high
    for bound in low, high:
        if np.ndim(bound) and np.shape(bound) != np.shape(measured):
            raise ValueError(
                "equals, at_most and at_least must be scalars or have the shape of"
                f" measured, {np.shape(measured)}; got {np.shape(bound)}"
            )
    if not np.size(measured):
        return Comparison(np.nan, np.nan, np.nan, 0, np.inf)
    broadcast = np.broadcast_arrays(measured, low, high)
    x, low, high = (array.astype(float).ravel() for array in broadcast)
    with np.errstate(invalid="ignore"):
        tolerance = atol + rtol * np.fmin(abs(low), abs(high))
        excess = np.where(
            np.isfinite(x), np.maximum(low - x, x - high) - tolerance, np.inf
        )
    k = np.argmax(excess)
    return Comparison(x[k], low[k], high[k], tolerance[k], excess[k])


def _format_comparison(
    worst: Comparison, measured: np.ndarray, is_prediction: bool
) -> str:
    """Describe the comparison with a predicted value, or with required bounds."""
    if not measured.size:
        return "nothing was measured"
    x, low, high, tolerance, excess = worst
    if measured.dtype == bool and is_prediction:
        suffix_by_size = {1: "", 2: " in both cases"}
        count_suffix = suffix_by_size.get(
            measured.size, f" in all {measured.size:,} cases"
        )
        return (
            f"as predicted{count_suffix}" if excess <= 0 else "the opposite was found"
        )
    if is_prediction:
        error = (
            f"off by {format_number(abs(x - low))}, allowed {format_number(tolerance)}"
        )
        agreement = error if tolerance or excess else "exactly"
        expected = f"predicted {format_number(low, 4)}, {agreement}"
    else:
        bounds = {"at least": low, "at most": high}
        expected = "required " + " and ".join(
            f"{side} {format_number(b, 4)}"
            for side, b in bounds.items()
            if not np.isinf(b)
        )
    suffix = f"; worst of {measured.size:,}" if measured.size > 1 else ""
    return f"measured {format_number(x, 4)}, {expected}{suffix}"


def _render_verdict(record: dict[str, Any]) -> Output:
    statement, verdict = record["statement"], record["verdict"]
    heading = f"{VERDICT_SYMBOLS[verdict]} {verdict.capitalize()}"
    details = f"({record['kind']}: {record['detail']})"
    html = (
        f"<b>{heading}.</b> {_render_text(statement)}"
        f" <small>{_render_text(details)}</small>"
    )
    css_class = verdict.replace(" ", "-")
    style = (
        f' style="padding: 6px; {ALERT_STYLES[verdict]}"'
        if verdict in ALERT_STYLES
        else ""
    )
    return Output(
        {
            "text/plain": f"{heading}. {statement} {details}",
            "text/html": f'<div class="mclib-claim {css_class}"{style}>{html}</div>',
        }
    )


def _render_text(content: str) -> str:
    """Escape text as HTML, and typeset its subscripts."""
    return SUBSCRIPT_PATTERN.sub(r"\1<sub>\2</sub>", escape(content))


def _to_json_number(value: Any) -> float | None:
    """Convert a number or a formatted number to a finite float, or else to None."""
    if isinstance(value, str):
        digits = value.replace(",", "").replace("−", "-").replace("%", "e-2")
        try:
            value = float(digits)
        except ValueError:
            return None
    return float(value) if np.isfinite(float(value)) else None


def format_number(value: Any, digits: int = 3) -> str:
    """Format a number for prose, as 1,200 or 2.5×10⁻⁷. A string is unchanged."""
    if isinstance(value, str):
        return value
    if (
        isinstance(value, Integral)
        or 10**digits - 0.5 <= abs(value) < MIN_SCIENTIFIC_VALUE
    ):
        return f"{value:,.0f}".replace("-", "−")
    mantissa, _, exponent = f"{value + 0.0:.{digits}g}".partition("e")
    power = f"×10{str(int(exponent)).translate(SUPERSCRIPTS)}" if exponent else ""
    return (mantissa.replace("-", "−") + power).replace("inf", "∞")


def quote(**values: Any) -> None:
    """Make each value available to the prose, through the role ``glue:text``.

    In Jupyter the prose is not updated by a new run, so the values are also printed
    under the cell. The book's build omits that line.

    Parameters
    ----------
    **values : float or str
        The values, under the names that the prose uses.

    Examples
    --------
    >>> from mclib.notebook import quote
    >>> quote(steps=1200)
    '1,200'
    Quoted in the text: steps = 1,200
    """
    for name, value in values.items():
        # MyST-NB evaluates the text, and 1,200 would be a tuple.
        literal = repr(format_number(value))
        metadata = {
            "scrapbook": {"name": name, "mime_prefix": GLUE_MIME_PREFIX},
            "mclib_quote": {"name": name, "value": _to_json_number(value)},
        }
        display(
            Output({GLUE_MIME_PREFIX + "text/plain": literal}),
            raw=True,
            metadata=metadata,
        )
    assignments = "; ".join(
        f"{name} = {format_number(value)}" for name, value in values.items()
    )
    summary = Output({"text/plain": f"Quoted in the text: {assignments}"})
    display(summary, raw=True, metadata={"mclib_echo": True})


def require(condition: Any, advice: str) -> None:
    """Raise ValueError with `advice` unless the parameters satisfy `condition`.

    Parameters
    ----------
    condition : array_like of bool
        What must be true.
    advice : str
        What to change if it is not.

    Examples
    --------
    >>> from mclib.notebook import require
    >>> require(3 < 2, "choose r below m")
    Traceback (most recent call last):
    ValueError: These parameters will not work: choose r below m
    """
    if not (np.size(condition) and np.all(condition)):
        raise ValueError(f"These parameters will not work: {advice}")


def progress(items: Iterable[Any], label: str = "") -> Iterable[Any]:
    """Iterate with a progress bar that appears after a second, and is then removed.

    Parameters
    ----------
    items : iterable
        The items to iterate over.
    label : str
        The progress bar's label.

    Returns
    -------
    iterable
        The same items.

    Examples
    --------
    >>> from mclib.notebook import progress
    >>> sum(progress(range(4)))
    6
    """
    return tqdm(items, label, delay=1, leave=False)


def slider(
    draw: Callable[[Any], Figure],
    values: Sequence[Any],
    label: str,
    alt: str,
    start: int = 0,
) -> None:
    """Show a figure under a slider. Every frame is drawn now, so no kernel is needed.

    Parameters
    ----------
    draw : callable
        Takes a value to a figure.
    values : sequence
        The value for each frame.
    label, alt : str
        The slider's name, and the image's alternative text.
    start : int
        The index of the initial frame, which is the only one shown without JavaScript.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from mclib.notebook import slider
    >>> slider(lambda width: Figure((width, 1)), [1, 2], "width", "A blank page")
    A blank page
    """
    images = [_encode_png(draw(value)) for value in values]
    value_labels = [escape(format_number(value)) for value in values]
    start = range(len(values))[start]
    frames = []
    for k, image in enumerate(images):
        # Only a running script fires onload, so the control appears only if it works.
        onload = f' onload="{SHOW_CONTROL_SCRIPT}"' if k == start else ""
        frames.append(
            f'<img{onload} src="data:image/png;base64,{image}"'
            f' data-value="{value_labels[k]}"'
            f' alt="{escape(alt)} ({escape(label)} = {value_labels[k]})"'
            f' style="max-width:100%;display:{"block" if k == start else "none"}">'
        )
    control = (
        f'<label style="display:none">{escape(label)} <input type="range"'
        f' autocomplete="off" max="{len(values) - 1}" value="{start}"'
        f' aria-valuetext="{value_labels[start]}" oninput="{SHOW_FRAME_SCRIPT}">'
        f"<output>{value_labels[start]}</output></label>"
    )
    html = f'<div class="mclib-slider">{control}{"".join(frames)}</div>'
    formats = {"text/plain": alt, "text/html": html, "image/png": images[start]}
    display(Output(formats), raw=True)


def _encode_png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    plt.close(figure)
    return base64.b64encode(buffer.getvalue()).decode()
