"""The PDF and the problem sheets of a small book, read back with Poppler."""

import re
import shutil
import subprocess

import pytest
from matplotlib._mathtext_data import tex2uni

from tests.tools import sample
from tests.tools.site import course_book
from tools import bootstrap
from tools.paths import ROOT
from tools.site.pdf import formulas as formulas_module
from tools.site.pdf import programs
from tools.site.pdf.formulas import FormulaBatch

BOOK = "matrix-completion.pdf"
DOWNLOAD = "_sources/chapters/part1/01-roots.ipynb"

pytestmark = pytest.mark.skipif(
    not ((ROOT / ".venv-pdf").exists() and shutil.which("pdftotext")),
    reason="needs Poppler, and the programs that `make pdf` installs",
)


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    book = course_book.write_book(tmp_path_factory.mktemp("a book"))
    (book / ".venv-pdf").symlink_to(bootstrap.ensure_pdf_environment())
    return book


@pytest.fixture(scope="module")
def whole(book, tmp_path_factory):
    sample.run_tool(book, "site.pdf")
    return shutil.copytree(
        book / "_build/pdf", tmp_path_factory.mktemp("whole") / "pdf"
    )


@pytest.fixture(scope="module")
def course(book, whole):
    sample.run_tool(book, "site.book", CHAPTERS="1 3", SOLUTIONS="3", PDF="yes")
    return book / "_build/html"


def run_poppler(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def extract_text(pdf):
    return " ".join(run_poppler("pdftotext", "-layout", pdf, "-").split())


def extract_links(pdf):
    """Return the destination page of each link, by the link's text."""
    xml = run_poppler("pdftohtml", "-xml", "-stdout", "-i", pdf)
    matches = re.findall(r'<a href="[^"#]*#(\d+)">(.*?)</a>', xml)
    return {" ".join(re.sub("<.*?>", "", w).split()): int(page) for page, w in matches}


@pytest.mark.parametrize(
    "expected",
    [
        "Contents",
        "3.1 Near . . .",
        "Theorem 1.1 · Pairs",
        "From Chapter 2, Section 2.1, Lemma 2.1, (2.1), Fig. 2.1, picture 2.1,",
        "Fig. 1.1 It ends at 55.",
        "Gauß (1801) and (Gauß, 1801; One et al., 1900)",
        "Carl Gauß. Sums. P, 1801.",
        "Twin et al. (1950b), Twin et al. (1950a)",
        "Earlier. 1950a. Cited on page",
        'Signs stay text: #panic() @key <b> // 5$ a_b *c* #x"y\\.',
        "Holds. One is less than #two",
        "Corollary 3.3 · Later",
        "framecolumn 0 1.25",
        "This is its frame for width = 8. frame8",
        "(A)",
        "Solution to Exercise 1.2 def cube(x):",
        "Hint 1 · Exercise 1.4 Try a power",
    ],
)
def test_construct_is_typeset(whole, expected):
    assert expected in extract_text(whole / BOOK)


def test_formula_substitutions():
    formulas = FormulaBatch(ROOT / "page.md")
    tex = r"\|A\|_F \; \operatorname{tr} \tfrac{a}{2} \bigl\{ \text{is parallel}"
    assert formulas.replace_placeholders(formulas.add_formula(tex)) == (
        '$bars A bars_F thick op("tr") tfrac(a, 2) '
        r'big(#120, \{) upright("is parallel")$'
    )
    assert "binom(n, 2)" in formulas.replace_placeholders(
        formulas.add_formula(r"\tfrac12 \binom n2")
    )


def test_thousands_separator_is_not_spaced_as_punctuation():
    formulas = FormulaBatch(ROOT / "page.md")
    markup = formulas.replace_placeholders(formulas.add_formula("10{,}000"))
    assert markup == "$10 comma1 000$"


def test_floating_figure_follows_chapter_title(tmp_path):
    source = tmp_path / "float.typ"
    source.write_text(
        '#import "style.typ": *\n#section(1, "1")[Title]\n'
        "#figure-block(true, rect(), [Figure], [])\n#lorem(20)"
    )
    programs.run_typst([source], tmp_path)
    assert extract_text(source.with_suffix(".pdf")).startswith("1 Title")


def test_every_tex_symbol_compiles(tmp_path):
    commands = [rf"a \{name} b" for name in tex2uni if name.isalpha()]
    results = formulas_module._run_pandoc([(tex, False) for tex in commands])
    formulas = FormulaBatch(ROOT / "page.md")
    placeholders = [
        formulas.add_formula(tex)
        for tex, result in zip(commands, results, strict=True)
        if result.startswith("$")
    ]
    assert len(placeholders) > 450
    source = tmp_path / "symbols.typ"
    markup = formulas.replace_placeholders("\n\n".join(placeholders))
    source.write_text(f'#import "style.typ": *\n{markup}')
    programs.run_typst([source], tmp_path)
    assert set("⊗⊕⊙∩∂ℏ") <= set(
        extract_text(source.with_suffix(".pdf")).replace("𝜕", "∂")
    )


def test_folded_code_and_markup_are_omitted(whole):
    assert not re.search(
        r"foldedname|quote\(total|claim\(|import |λ_min|BEGIN|\\otimes|:label:",
        extract_text(whole / BOOK),
    )


def test_only_photographs_are_bitmaps(whole):
    bitmaps = run_poppler("pdfimages", "-list", whole / BOOK).splitlines()[2:]
    assert len(bitmaps) == 2


@pytest.mark.parametrize(
    ("link_text", "expected"),
    [
        ("Lemma 2.1", "Lemma 2.1 · Far"),
        ("Section 1.1", "1.1 Sums"),
        ("Gauß (1801)", "Carl Gauß"),
        ("One is less than #two", "Holds. One is less"),
    ],
)
def test_reference_links_to_its_page(whole, link_text, expected):
    page = str(extract_links(whole / BOOK)[link_text])
    text = run_poppler(
        "pdftotext", "-layout", "-f", page, "-l", page, whole / BOOK, "-"
    )
    assert expected in " ".join(text.split())


def test_problem_sheet_has_only_exercises_and_hints(whole):
    first, last = (
        extract_text(whole / f"problems/{n}.pdf") for n in ("01-roots", "03-last")
    )
    assert "Exercise 1.6 · Halving" in first and "Try a power" in first
    assert not re.search("secret|Pairs|closingwords", first)
    assert "sheetwords" in last and "Use Theorem 3.1." in last and "Outer" not in last
    assert "secretguide" in extract_text(whole / "solutions/01-roots.pdf")


def test_course_site_offers_only_released_pdfs(course):
    pdfs = {
        str(p.relative_to(course / "pdf")): extract_text(p)
        for p in course.rglob("*.pdf")
    }
    sheets = {"problems/01-roots.pdf", "problems/03-last.pdf", "solutions/03-last.pdf"}
    assert pdfs.keys() == {BOOK, *sheets}
    assert b"application/pdf" not in (course / DOWNLOAD).read_bytes()
    assert not re.search("secret|middlewords|middleanswer", " ".join(pdfs.values()))
    assert "lastanswer" in pdfs[BOOK] and "Lemma 2.1" in pdfs[BOOK]
    assert "Lemma 2.1" not in extract_links(course / "pdf" / BOOK)
    citing = (course / "chapters/back/citing.html").read_text()
    assert set(re.findall(r'href="../../pdf/(.*?)"', citing)) == pdfs.keys()
    assert f'href="../pdf/{BOOK}"' in (course / "chapters/index.html").read_text(
        "utf-8"
    )


def test_previous_solutions_are_deleted(book, whole):
    sample.run_tool(book, "site.pdf", CHAPTERS="1", SOLUTIONS="no")
    written = course_book.read_files(book / "_build/pdf")
    assert written.keys() == {BOOK, "problems/01-roots.pdf"}
    assert "secret" not in extract_text(book / "_build/pdf" / BOOK)


def test_unreadable_formula_is_named_and_pdf_is_kept(book, whole):
    before = course_book.read_files(book / "_build/pdf")
    page = book / "chapters/part1/02-middle.md"
    page.write_text(course_book.SECOND_CHAPTER + "\n$\\nosuchthing$\n")
    try:
        with pytest.raises(AssertionError, match=r"02-middle.md: .*\\nosuchthing"):
            sample.run_tool(book, "site.pdf", CHAPTERS="2")
    finally:
        page.write_text(course_book.SECOND_CHAPTER)
    assert course_book.read_files(book / "_build/pdf") == before
