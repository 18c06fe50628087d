"""Render an executed page as Typst, in the parts that the book and the sheets use."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from markdown_it.tree import SyntaxTreeNode
from nbformat import NotebookNode

from tools.execution import outputs
from tools.site import folding
from tools.site.pdf.blocks import BlockRenderer, make_solution_anchor
from tools.site.pdf.cells import render_cell
from tools.site.pdf.formulas import FormulaBatch
from tools.site.pdf.images import ImageStore
from tools.site.pdf.inline import InlineRenderer
from tools.site.pdf.syntax import format_anchor, format_call
from tools.source import labels, myst, pages, toc
from tools.source.commonmark import join_blocks
from tools.source.roles import RoleResolver, make_page_anchor
from tools.source.solutions import split_solution_cells

# Everything under such a heading goes on the problem sheet.
EXERCISE_HEADING = re.compile(r"(exercises?|problems?|projects?)$", re.IGNORECASE)
SECTION_TAGS = ("h1", "h2")
# A paragraph of up to about two lines stays on the page of such a block after it.
INTRODUCED_TYPES = ("math_block", "math_block_label", "table", "bullet_list", "fence")
MAX_LEAD_IN_LENGTH = 200  # characters


@dataclass(frozen=True)
class RenderedChapter:
    title: str
    body: str
    exercises: str  # a part of the body
    hints: str
    solutions: str
    solved_exercises: str  # each exercise, followed by its solution
    cited_keys: set[str]


@dataclass(frozen=True)
class Fragment:
    markup: str
    solved_exercise: str | None  # the exercise's label, if this is in its solution
    is_on_sheet: bool


def is_exercise(directive: myst.Directive | None) -> bool:
    return directive is not None and directive.name in ("exercise", "exercise-start")


def _is_lead_in(node: SyntaxTreeNode) -> bool:
    """Return whether `node` is a short paragraph that introduces the next block."""
    return (
        node.type == "paragraph"
        and len(node.children[0].content) <= MAX_LEAD_IN_LENGTH
        and node.next_sibling is not None
        and node.next_sibling.type in INTRODUCED_TYPES
    )


def _render_fragments(
    page: Path, notebook: NotebookNode, renderer: BlockRenderer
) -> Iterator[Fragment]:
    anchors = (make_page_anchor(page, f"claim-{n}") for n in itertools.count(1))
    is_front_page = page == toc.list_pages()[0]
    in_exercise_section = False
    for cell, exercise in split_solution_cells(notebook):
        if cell.cell_type == "code":
            claim_anchors = [next(anchors) for _ in outputs.get_cell_claims(cell)]
            is_floating = not (exercise or in_exercise_section or is_front_page)
            markup = render_cell(cell, renderer, claim_anchors, is_floating)
            yield Fragment(markup, exercise, in_exercise_section)
        elif cell.cell_type == "markdown":
            for node in myst.parse_blocks(cell.source):
                is_on_sheet = in_exercise_section or is_exercise(
                    myst.parse_directive(node)
                )
                if node.type == "heading" and node.tag in SECTION_TAGS:
                    title = node.children[0].content
                    in_exercise_section = EXERCISE_HEADING.match(title) is not None
                    is_on_sheet = False
                markup = renderer.render_block(node)
                if _is_lead_in(node):
                    markup = format_call("keep-with-next", markup)
                yield Fragment(markup, exercise, is_on_sheet)


def _render_solutions(
    fragments: list[Fragment], inline: InlineRenderer
) -> dict[str, str]:
    """Return each solution by its exercise's label."""
    blocks = defaultdict(list)
    for fragment in fragments:
        if fragment.solved_exercise:
            blocks[fragment.solved_exercise].append(fragment.markup)
    solutions = {}
    for label, markup in blocks.items():
        name = inline.render_span(inline.resolver.resolve_reference(label))
        title = f"{format_anchor(make_solution_anchor(label))}Solution to {name}"
        solutions[label] = format_call("solution", title, join_blocks(*markup))
    return solutions


def render_chapter(
    page: Path, notebook: NotebookNode, images: ImageStore
) -> RenderedChapter:
    formulas = FormulaBatch(page)
    resolver = RoleResolver(labels.collect_targets(), outputs.get_quotes(notebook))
    inline = InlineRenderer(page, resolver, formulas, images)
    number = toc.get_sphinx_numbers().get(page)
    targets = labels.collect_targets_by_page(with_solutions=True)[page]
    renderer = BlockRenderer(inline, targets, [number - 1] if number else [])
    folded = folding.fold_boilerplate(notebook)
    fragments = list(_render_fragments(page, folded, renderer))
    solutions = _render_solutions(fragments, inline)
    title = inline.render_text(pages.read_title(page))

    body = [fragment for fragment in fragments if not fragment.solved_exercise]
    solved_exercises = []
    remaining = dict(solutions)
    for fragment in fragments:
        if fragment.solved_exercise:
            solved_exercises.append(remaining.pop(fragment.solved_exercise, ""))
        elif fragment.is_on_sheet:
            solved_exercises.append(fragment.markup)

    def assemble(blocks: Iterable[str]) -> str:
        return formulas.replace_placeholders(join_blocks(*blocks))

    return RenderedChapter(
        title=assemble([title]),
        body=assemble(fragment.markup for fragment in body),
        exercises=assemble(f.markup for f in body if f.is_on_sheet),
        hints=assemble(renderer.hints),
        solutions=assemble(solutions.values()),
        solved_exercises=assemble(solved_exercises),
        cited_keys=resolver.cited_keys,
    )
