"""Convert TeX to Typst, with one run of pandoc for all the formulas of a page."""

import json
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tools.paths import ROOT
from tools.site.pdf import programs
from tools.site.pipeline import raise_if_errors
from tools.source.myst import join_tex_lines

type Substitutions = dict[str, str | Callable[[re.Match[str]], str]]

PANDOC_API_VERSION = [1, 23]
SEPARATOR = "// next formula"
PLACEHOLDER = re.compile(r"\0(\d+)\0")  # the Markdown parser lets no NUL through
STRING = r'"(?:[^"\\]|\\.)*"'
# TeX that MathJax accepts, and that pandoc refuses or spaces wrongly.
TEX_SUBSTITUTIONS: Substitutions = {
    r"\\[bB]igg?[lr]?(?=\\(?:[uU]p|[dD]own)arrow)": "",
    r"\{,\}": r"\\text{,}",  # a thousands separator
}
# Where pandoc's Typst would look unlike the TeX. style.typ defines the new names.
TYPST_SUBSTITUTIONS: Substitutions = {
    rf"({STRING})|\bparallel(?![a-z.])": lambda match: match[1] or "bars",  # \|
    r"(?<!\\)\\\|": "bar1",
    r'upright\(","\)': "comma1",
    r"#scale\(x: (\d+)%, y: \d+%\)\[(.+?)\](?!\])": r"big(#\1, \2)",
    r"big\((#\d+), ([{}])\)": r"big(\1, \\\2)",
    r"#h\(0em\)": "thick",  # pandoc rounds \; and \! to whole ems
    r"#h\(-1em\)": "#h(-1em/6)",
    r'(?<!upright\()("[A-Za-z][A-Za-z ]*")': r"op(\1)",  # \operatorname
    r"\barrow\.([lr])\^": r"stretch(arrow.\1)^",  # \xrightarrow
    # A sign that starts a continuation line is binary, not unary.
    r"(&(?: quad| thin| med| thick| #h\(2em\))*) +([-+])": r"\1 blank \2",
    r'& upright\("': r'& quad upright("',  # the condition of a case
}
# A string, or a name that is not called. Pandoc calls a name for an accent: hat(x).
STRING_OR_NAME = re.compile(rf"{STRING}|(?<![#\w])[A-Za-z](?:\.?\w)++(?![(:])")
SYMBOL_CODE_POINTS = range(0xA1, 0x3100)
SYMBOL_CATEGORIES = ("S", "P", "Lu", "Ll")  # symbols, punctuation and cased letters


def _apply_substitutions(text: str, substitutions: Substitutions) -> str:
    for pattern, replacement in substitutions.items():
        text = re.sub(pattern, replacement, text)
    return text


def _can_encode_tfrac(tex: str) -> bool:
    """Pandoc drops the size of \\tfrac, so it is sent as \\binom if that is unused."""
    return "binom" not in tex and "choose" not in tex


def _preprocess_tex(tex: str) -> str:
    if _can_encode_tfrac(tex):
        tex = tex.replace(r"\tfrac", r"\binom")
    return _apply_substitutions(tex, TEX_SUBSTITUTIONS)


def _postprocess_typst(tex: str, typst: str) -> str:
    if _can_encode_tfrac(tex):
        typst = typst.replace("binom(", "tfrac(")
    typst = _apply_substitutions(typst, TYPST_SUBSTITUTIONS)
    escapes = _build_symbol_escapes()
    return STRING_OR_NAME.sub(lambda match: escapes.get(match[0], match[0]), typst)


def _run_pandoc(formulas: list[tuple[str, bool]]) -> list[str]:
    """Convert each (tex, is_display). One that fails does not start with a $."""
    blocks = []
    for tex, is_display in formulas:
        math_type = {"t": "DisplayMath" if is_display else "InlineMath"}
        math = {"t": "Math", "c": [math_type, _preprocess_tex(tex)]}
        blocks.append({"t": "Para", "c": [math]})
        blocks.append({"t": "RawBlock", "c": ["typst", SEPARATOR]})
    document = {"pandoc-api-version": PANDOC_API_VERSION, "meta": {}, "blocks": blocks}
    *results, _ = programs.run_pandoc(json.dumps(document), "json").split(SEPARATOR)
    return [result.strip() for result in results]


@cache
def _build_symbol_escapes() -> dict[str, str]:
    """Map each of pandoc's symbol names to the Unicode escape of its character.

    Typst renames symbols between releases, and pandoc lags. Code points never change.
    """
    characters = [
        character
        for character in map(chr, SYMBOL_CODE_POINTS)
        if unicodedata.category(character).startswith(SYMBOL_CATEGORIES)
    ]
    names = _run_pandoc([(character, False) for character in characters])
    return {
        name.strip("$"): f"\\u{{{ord(character):x}}}"
        for character, name in zip(characters, names, strict=True)
    }


@dataclass
class FormulaBatch:
    """Returns a placeholder for each formula of a page, and converts them together."""

    page: Path
    formulas: list[tuple[str, bool]] = field(default_factory=list)
    converted: list[str] = field(default_factory=list)

    def add_formula(self, tex: str, is_display: bool = False) -> str:
        self.formulas.append((join_tex_lines(tex) or "{}", is_display))
        return f"\0{len(self.formulas) - 1}\0"

    def replace_placeholders(self, markup: str) -> str:
        if len(self.converted) < len(self.formulas):
            self._convert_formulas()
        return PLACEHOLDER.sub(lambda match: self.converted[int(match[1])], markup)

    def _convert_formulas(self) -> None:
        sources = [tex for tex, _ in self.formulas]
        pairs = list(zip(sources, _run_pandoc(self.formulas), strict=True))
        prefix = f"{self.page.relative_to(ROOT)}: pandoc cannot read the formula"
        failed = [tex for tex, typst in pairs if not typst.startswith("$")]
        raise_if_errors([f"{prefix} {tex}" for tex in failed])
        self.converted = [_postprocess_typst(tex, typst) for tex, typst in pairs]
