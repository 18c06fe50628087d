"""Render a code cell as Typst: its source, unless that is hidden, and its outputs."""

import base64
import html
import re

from nbformat import NotebookNode

from mclib.notebook import SUBSCRIPT_PATTERN
from tools.execution.figures import PDF_MIME_TYPE
from tools.site.pdf.blocks import BlockRenderer, render_code, render_html
from tools.site.pdf.syntax import escape_text, format_anchor, format_call, quote_string
from tools.source import labels, myst
from tools.source.commonmark import join_blocks

# In order of preference.
IMAGE_SUFFIXES = {PDF_MIME_TYPE: ".pdf", "image/png": ".png", "image/jpeg": ".jpg"}
SLIDER = re.compile(r'"mclib-slider"><label[^>]*>(.*?) <input.*?<output>(.*?)<', re.S)
MAX_STICKY_LINE_COUNT = 4  # A cell this short stays on the page of its output.
ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")


def _render_stream(text: str) -> str:
    return f"#text-output({quote_string(ANSI_COLOR.sub('', text).rstrip())})"


def _render_subscripts(text: str) -> str:
    """Escape `text`, and typeset subscripts such as that of λ_min."""
    parts = [escape_text(part) for part in SUBSCRIPT_PATTERN.split(text)]
    parts[2::3] = [format_call("sub", subscript) + ";" for subscript in parts[2::3]]
    return "".join(parts)


def _render_claim(claim: dict[str, str], anchor: str) -> str:
    statement = format_anchor(anchor) + _render_subscripts(claim["statement"])
    detail = escape_text(f"{claim['kind'].capitalize()}: {claim['detail']}")
    return format_call("claim", statement, detail)


def _render_mime_bundle(data: dict[str, str], renderer: BlockRenderer) -> str:
    """Render an output that is not an image, in its richest printable format."""
    if "text/markdown" in data:
        return renderer.render_text(data["text/markdown"])
    if "text/latex" in data:
        return renderer.render_equation(data["text/latex"].strip().strip("$"), None)
    if "text/html" in data:
        return render_html(data["text/html"])
    return _render_stream(data["text/plain"]) if "text/plain" in data else ""


def _render_figure(
    cell: NotebookNode, images: str, renderer: BlockRenderer, is_floating: bool
) -> str:
    figure = myst.get_figure_options(cell)
    if figure is None:
        return format_call("figure-block(false)", images, "", "")
    key, caption = labels.get_figure_key(figure), figure.get("caption", "")
    return renderer.render_figure(images, key, caption, is_floating)


def render_cell(
    cell: NotebookNode,
    renderer: BlockRenderer,
    claim_anchors: list[str],
    is_floating: bool,
) -> str:
    """Render a code cell. `is_floating` lets its figure move to a page's edge."""
    if myst.has_tag(cell, "remove-cell", "hide-cell"):
        return ""
    source = ""
    if cell.source.strip() and not myst.has_tag(cell, "remove-input", "hide-input"):
        source = render_code(cell.source, "python")
    if myst.has_tag(cell, "remove-output", "hide-output"):
        return source
    alt = cell.metadata.get("mystnb", {}).get("image", {}).get("alt", "")
    anchors = iter(claim_anchors)
    images = ""
    results: list[str] = []
    for output in cell.outputs:
        data = output.get("data", {})
        image_type = next((name for name in IMAGE_SUFFIXES if name in data), None)
        if slider := SLIDER.search(data.get("text/html", "")):
            # Its initial frame is the next output.
            setting = html.unescape(f"{slider[1]} = {slider[2]}")
            images += format_call("slider-note", escape_text(setting))
        elif image_type:
            image = base64.b64decode(data[image_type])
            suffix = IMAGE_SUFFIXES[image_type]
            images += renderer.inline.images.add_bytes(image, suffix, alt)
        elif claim := output.get("metadata", {}).get("mclib_claim"):
            results.append(_render_claim(claim, next(anchors)))
        elif output.output_type == "stream":
            results.append(_render_stream(output.text))
        else:
            results.append(_render_mime_bundle(data, renderer))
    figure = _render_figure(cell, images, renderer, is_floating) if images else ""
    if source and any(results) and cell.source.count("\n") < MAX_STICKY_LINE_COUNT:
        source = format_call("keep-with-next", source)
    return join_blocks(source, figure, *results)
