"""Render MyST blocks as Typst: headings, lists, tables, theorems and exercises."""

import re
from dataclasses import dataclass, field

from markdown_it.tree import SyntaxTreeNode

from tools.site.pdf import programs
from tools.site.pdf.inline import InlineRenderer
from tools.site.pdf.syntax import (
    escape_text,
    format_anchor,
    format_call,
    format_label,
    format_link,
    format_page_reference,
    quote_string,
)
from tools.source import labels, myst
from tools.source.commonmark import join_blocks

BIBLIOGRAPHY_PLACEHOLDER = "\0bibliography\0"  # replaced once every citation is known
EQUATION_TAG = re.compile(r"\\tag\{([^{}]*)\}")
QED_SYMBOL = re.compile(r"(∎|\$\\(black)?square\$)\s*\Z")  # style.typ sets its own
HIGHLIGHT_LANGUAGES = {"python": "python", "ipython3": "python", "bash": "bash"}
# Directives of which only the body is rendered.
WRAPPER_DIRECTIVES = {
    "container",
    "div",
    "exercise-end",
    "grid-item",
    "only",
    "tab-set",
}


def render_code(source: str, language: str = "") -> str:
    language = HIGHLIGHT_LANGUAGES.get(language, "")
    return f"#code-block({quote_string(source.rstrip())}, {quote_string(language)})"


def render_html(text: str) -> str:
    """Render HTML such as a table, without its styles, scripts, images and links."""
    text = re.sub(r"(?is)<(style|script)\b.*?</\1>|</?(img|a)\b[^>]*>", "", text)
    return format_call("html-block", programs.run_pandoc(text, "html"))


def make_solution_anchor(exercise_label: str) -> str:
    return f"solution:{exercise_label}"


@dataclass
class BlockRenderer:
    """Renders one page in reading order, and collects its hints separately."""

    inline: InlineRenderer
    targets: dict[str, labels.Target]  # those of this page
    section: list[int]  # empty outside a numbered chapter
    pending_labels: list[str] = field(default_factory=list)  # for the next block
    exercise_link: str = ""  # to the exercise that is being rendered
    hints: list[str] = field(default_factory=list)

    def render_text(self, source: str) -> str:
        return join_blocks(*map(self.render_block, myst.parse_blocks(source)))

    def render_block(self, node: SyntaxTreeNode) -> str:
        if node.type == "myst_target":
            self.pending_labels.append(node.content)
            return ""
        pending_labels, self.pending_labels = self.pending_labels, []
        if node.type == "heading":
            return self._render_heading(node, pending_labels)
        anchors = "".join(map(format_anchor, pending_labels))
        if directive := myst.parse_directive(node):
            return anchors + self._render_directive(directive)
        return anchors + self._render_markdown(node)

    def render_equation(self, tex: str, label: str | None) -> str:
        tag = EQUATION_TAG.search(tex)
        number = tag[1] if tag else ""
        if label:
            number = self.targets[label].number
        tex = EQUATION_TAG.sub("", tex)
        formula = self.inline.formulas.add_formula(tex, is_display=True)
        anchor = format_anchor(label) if label else ""
        return format_call(f"display-equation({quote_string(number)})", anchor, formula)

    def render_figure(
        self, images: str, key: str, caption: str, is_floating: bool = False
    ) -> str:
        """Render `images` with their number and caption, if they have them."""
        target = self.targets.get(key)
        name = escape_text(str(target)) if target and target.number else ""
        anchor = format_anchor(key) if target and key != caption else ""
        function = f"figure-block({str(is_floating).lower()})"
        return format_call(function, anchor + images, name, self.render_text(caption))

    def _render_children(self, node: SyntaxTreeNode) -> str:
        return join_blocks(*map(self.render_block, node.children))

    def _render_markdown(self, node: SyntaxTreeNode) -> str:
        """Render a block that is neither a heading nor a directive."""
        match node.type:
            case "paragraph":
                return self._render_paragraph(node.children[0])
            case "th" | "td":
                return self.inline.render_children(node.children[0])
            case "math_block" | "math_block_label":
                return self.render_equation(node.content, node.info)
            case "bullet_list" | "ordered_list":
                return self._render_list(node)
            case "table":
                return self._render_table(node)
            case "fence" | "code_block":
                return render_code(node.content, node.info.strip())
            case "html_block":
                return render_html(node.content)
            case "blockquote":
                return format_call("quote(block: true)", self._render_children(node))
            case "footnote_reference":
                marker = format_call("super", escape_text(node.meta["label"]))
                return marker + self._render_children(node)
        return self._render_children(node)

    def _render_paragraph(self, line: SyntaxTreeNode) -> str:
        """An all-bold paragraph serves as a heading, and must not end a page."""
        types = [node.type for node in line.children if node.children or node.content]
        text = self.inline.render_children(line)
        return format_call("keep-with-next", text) if types == ["strong"] else text

    def _render_heading(self, node: SyntaxTreeNode, heading_labels: list[str]) -> str:
        depth = int(node.tag[1:])
        if self.section:
            self.section = labels.increment_section(self.section, depth)
        number = quote_string(".".join(map(str, self.section)))
        title = self.inline.render_children(node.children[0])
        heading = format_call(f"section({depth}, {number})", title)
        # A Typst element takes only one label.
        first, others = heading_labels[:1], heading_labels[1:]
        return "".join(
            [heading, *map(format_label, first), *map(format_anchor, others)]
        )

    def _render_list(self, node: SyntaxTreeNode) -> str:
        items = map(self._render_children, node.children)
        if node.type == "bullet_list":
            return format_call("list(tight: false)", *items)
        start = int(node.attrs.get("start", 1))
        return format_call(f"enum(tight: false, start: {start})", *items)

    def _render_table(self, node: SyntaxTreeNode) -> str:
        rows = [row for part in node.children for row in part.children]
        styles = [str(cell.attrs.get("style", "left")) for cell in rows[0].children]
        alignments = "".join(f"{style.rpartition(':')[2]}, " for style in styles)
        cells = [self.render_block(cell) for row in rows for cell in row.children]
        return format_call(f"tabular(({alignments}))", *cells)

    def _render_directive(self, directive: myst.Directive) -> str:
        name = directive.name
        if name in (*myst.SITE_ONLY_DIRECTIVES, *myst.LITERAL_DIRECTIVES, "include"):
            return self._render_literal(directive)
        match name:
            case "bibliography":
                return BIBLIOGRAPHY_PLACEHOLDER
            case "figure" | "image":
                url, alt = directive.argument, directive.options.get("alt", "")
                image = self.inline.images.add_file(self.inline.page, url, alt)
                key = labels.get_key(directive)
                return self.render_figure(image, key, directive.body)
            case "prf:proof":
                return self._render_proof(directive)
            case "exercise" | "exercise-start":
                return self._render_exercise(directive)
            case "hint" if self.exercise_link:
                return self._defer_hint(directive)
            case "grid":
                cards = map(self.render_block, myst.parse_blocks(directive.body))
                return format_call("cards", *filter(None, cards))
        body = self.render_text(directive.body)
        if name in WRAPPER_DIRECTIVES:
            return body
        return self._render_admonition(directive, body)

    def _render_literal(self, directive: myst.Directive) -> str:
        """Render a directive whose body is not Markdown."""
        if directive.name == "math":
            tex = directive.argument + directive.body
            return self.render_equation(tex, labels.get_label(directive))
        if directive.name.startswith("code"):
            return render_code(directive.body, directive.argument)
        return format_call("emph", myst.SITE_ONLY_NOTICE)

    def _render_proof(self, directive: myst.Directive) -> str:
        blocks = myst.parse_blocks(directive.body)
        body = self.render_text(QED_SYMBOL.sub("", directive.body))
        title = self.inline.render_text(directive.argument)  # to Sphinx, the first line
        is_inline = title or not blocks or blocks[0].type == "paragraph"
        separator = " " if is_inline else "\n\n"
        return format_call("proof", separator + join_blocks(title, body))

    def _render_name(self, directive: myst.Directive) -> str:
        """Render "Theorem 4.1" or "Warning", or "" for an admonition with a title."""
        target = self.targets.get(labels.get_key(directive))
        if target and target.number:
            return escape_text(str(target))
        if directive.argument and not directive.name.startswith(("prf:", "exercise")):
            return ""
        kind = directive.name.removeprefix("prf:").partition("-")[0]
        return escape_text(kind.title())

    def _render_admonition(self, directive: myst.Directive, body: str) -> str:
        name = self._render_name(directive)
        title = self.inline.render_text(directive.argument)
        if name and title:
            title = format_call("subtitle", title)
        if label := labels.get_label(directive):
            name = format_anchor(label) + name
        kind = directive.name.removeprefix("prf:").removesuffix("-start")
        return format_call(f"admonition({quote_string(kind)})", name + title, body)

    def _render_exercise(self, directive: myst.Directive) -> str:
        label = labels.get_label(directive) or ""
        self.exercise_link = format_link(label, self._render_name(directive))
        body = self.render_text(directive.body)
        self.exercise_link = ""
        reference = format_page_reference(make_solution_anchor(label), "Solution")
        return self._render_admonition(directive, join_blocks(body, reference))

    def _defer_hint(self, directive: myst.Directive) -> str:
        """Move a hint to the end of the chapter, and return a reference to it."""
        name = f"Hint {len(self.hints) + 1}"
        anchor = f"{self.inline.page.stem} {name}"
        argument = self.inline.render_text(directive.argument)
        body = join_blocks(argument, self.render_text(directive.body))
        title = (
            format_anchor(anchor) + name + format_call("subtitle", self.exercise_link)
        )
        self.hints.append(format_call('admonition("hint")', title, body))
        return format_page_reference(anchor, name)
