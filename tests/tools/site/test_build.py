"""The make targets, on a tiny book in a directory whose name has a space."""

import os
import re
import shutil
import signal
import subprocess
import sys

import nbformat
import pytest

from tests.tools.sample import copy_build_inputs
from tools.execution.kernel import SINGLE_THREAD_ENVIRONMENT
from tools.paths import ROOT

TOC = """\
format: jb-book
root: chapters/index
parts:
  - caption: Part
    numbered: true
    chapters: [file: chapters/01-{name}]
  - caption: Back
    chapters: [file: chapters/back/claims]
"""
CHAPTER = """\
(ch-01)=
# Squares

```{code-cell} ipython3
:tags: [parameters]
seed = 0
n = 3  # points
```

```{code-cell} ipython3
import matplotlib.pyplot as plt

from mclib.geometry import J
from mclib.notebook import claim, quote

claim("J has trace n − 1 < n", J(n).trace(), equals=n - 1, atol=1e-9, kind="proved")
given = {"n is small": n < 9}
claim("The seed is small", seed, at_most=1, kind="observed", given=given)
quote(square=(n + seed) ** 2)
```

The square is {glue:text}`square`.

```{code-cell} ipython3
---
mystnb: {figure: {name: fig-line, caption: A line.}}
---
plt.plot([0, n])
plt.show()
```
"""
MUTANTS = """\
[wrong]
file = "geometry.py"
old = "np.eye(n) - 1 / n"
new = "np.eye(n)"
chapter = "01"

[crash]
file = "geometry.py"
old = "np.eye(n) - 1 / n"
new = "1 / 0"
chapter = "01"
"""


def start_make(book, *arguments):
    # The options of the make that runs these tests must not reach the tiny book.
    env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    return subprocess.Popen(
        ["make", "-s", f"PYTHON={sys.executable}", *arguments],
        cwd=book,
        env=env | SINGLE_THREAD_ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def run_make(book, *arguments, fails=False):
    with start_make(book, *arguments) as process:
        output = process.communicate()[0]
    assert bool(process.returncode) == fails, output
    return output


def read_site(book):
    html = book / "_build/html"
    return {
        str(p.relative_to(html)): p.read_bytes() for p in html.rglob("*") if p.is_file()
    }


def write_book(book, name, source=ROOT):
    (book / "chapters/back").mkdir(parents=True)
    copy_build_inputs(book, source)
    (book / ".venv").symlink_to(sys.prefix)
    (book / "_toc.yml").write_text(TOC.format(name=name))
    (book / "chapters/index.md").write_text("# A tiny book\n")
    (book / "chapters/works.bib").write_text("")
    (book / "chapters/back/claims.md").write_text("# Claims\n")
    (book / f"chapters/01-{name}.md").write_text(CHAPTER)
    for file in book.glob("tools/verification/faults/*.toml"):
        file.unlink()
    (book / "tools/verification/faults/tiny.toml").write_text(MUTANTS)
    return book


@pytest.fixture(scope="module")
def built_book(tmp_path_factory):
    book = write_book(tmp_path_factory.mktemp("build") / "a book", "squares")
    assert "01-squares" in run_make(book, "book")
    return book


@pytest.fixture
def book(built_book, tmp_path):
    return shutil.copytree(built_book, tmp_path / "a copy", symlinks=True)


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_site_shows_outputs(built_book):
    files = read_site(built_book)
    chapter, claims = (
        files[f"chapters/{p}.html"].decode() for p in ("01-squares", "back/claims")
    )
    assert "index.html" in files
    assert '<span class="pasted-text">9</span>' in chapter
    assert "Fig. 1.1" in chapter and 'id="claim-2"' in chapter
    assert "2 claims" in claims
    assert '<a href="../01-squares.html#claim-1">J has trace n − 1 &lt; n</a>' in claims
    assert f"Python {sys.version.split()[0]}" in chapter
    assert "CHAPTER=1" in chapter and "P=&quot;seed=1&quot;" in chapter


def test_build_without_pdf_renders_no_vector_figures(built_book):
    entry = (built_book / "_build/executed/chapters/01-squares.json").read_text()
    assert "image/png" in entry and "application/pdf" not in entry


def test_unchanged_book_is_not_rebuilt(book):
    (book / "chapters/01-squares.md").touch()
    output = run_make(book, "book")
    assert "up to date" in output and "Writing" not in output


def test_library_change_invalidates_cache(book):
    replace_text(book / "mclib/geometry.py", "np.eye(n) - 1 / n", "np.eye(n)")
    output = run_make(book, "book", fails=True)
    assert (
        "01-squares.md, cell 2 (`import matplotlib.pyplot as plt`): claim fails: J has"
        in output
    )


def test_failing_chapter_is_named_and_site_is_kept(book, built_book):
    chapter = book / "chapters/01-squares.md"
    replace_text(chapter, "n = 3", "n = 10")
    replace_text(
        chapter, "plt.show()", "import warnings; warnings.warn('careful'); 1 / 0"
    )
    output = run_make(book, "book", fails=True)
    assert (
        "claim not applicable: The seed is small" in output and "n is small" in output
    )
    assert "warned" in output and "careful" in output
    assert "01-squares.md, cell 3 (`plt.plot([0, n])`): ZeroDivisionError" in output
    assert read_site(book) == read_site(built_book)


def test_deprecation_passes_build_but_fails_make_test(book):
    warn = "import warnings; warnings.warn('old call', DeprecationWarning)"
    replace_text(book / "chapters/01-squares.md", "plt.show()", f"{warn}; plt.show()")
    output = run_make(book, "test", "--old-file=lint", fails=True)
    assert "The site is at" in output
    page = (book / "_build/html/chapters/01-squares.html").read_text()
    assert "old call" in page and "DeprecationWarning: old call" not in page
    assert "01-squares.md, cell 3" in output
    assert "DeprecationWarning: old call" in output


def test_prose_change_uses_cache_and_warnings_are_fatal(book, built_book):
    replace_text(
        book / "chapters/01-squares.md", "The square is", "See {doc}`nowhere`:"
    )
    output = run_make(book, "book", fails=True)
    assert "up to date" in output and "01-squares.md: WARNING: unknown doc" in output
    assert read_site(book) == read_site(built_book)


def test_broken_references_are_reported_before_execution(book):
    roles = ["ref", "numref", "eq", "prf:ref", "cite:t", "glue:text"]
    broken = [f"{{{role}}}`nowhere`" for role in roles] + ["{eq}`fig-line`"]
    valid = "{ref}`CH-01`, {numref}`it <fig-line>`, ``{ref}`quoted` ``"
    lines = [*CHAPTER.splitlines(), "", ":::{note}", valid, *broken, ":::"]
    lines += ["```{entries}", "run", "walk", "```"]
    (book / "chapters/01-squares.md").write_text("\n".join(lines))
    output = run_make(book, "book", fails=True)
    line_numbers = re.findall(r"^chapters/01-squares.md:(\d+): ", output, re.MULTILINE)
    assert [lines[int(number) - 1] for number in line_numbers] == [*broken, "walk"]
    assert "Running" not in output


def test_dynamic_quote_name_is_checked_after_execution(book):
    chapter = book / "chapters/01-squares.md"
    replace_text(chapter, "quote(square=(n + seed) ** 2)", 'quote(**{"cube": 27})')
    output = run_make(book, "book", fails=True)
    assert "Running" in output
    assert re.search(r"01-squares.md:\d+: {glue:text}`square`: no cell", output)


def test_duplicate_chapter_number_is_rejected(book):
    (book / "chapters/1-cubes.md").write_text("# Cubes\n")
    replace_text(
        book / "_toc.yml", "01-squares]", "01-squares, file: chapters/1-cubes]"
    )
    output = run_make(book, "book", fails=True)
    assert "01-squares.md and chapters/1-cubes.md share the number 1" in output
    assert "Running" not in output


def test_skip_tag_invalidates_cache(book):
    chapter = book / "chapters/01-squares.md"
    replace_text(chapter, "mystnb: {", "tags: [skip-execution]\nmystnb: {")
    assert "every code cell must run" in run_make(book, "book", fails=True)


def test_preview_reports_only_broken_references(book):
    with (book / "chapters/back/claims.md").open("a") as page:
        page.write(
            ":::{prf:lemma}\n:label: lem\n$$\nx\n$$ (far)\n:::\n(end)=\n## End\n"
        )
    references = "{prf:ref}`lem`, {eq}`far`, {ref}`end` and {ref}`nowhere`:"
    replace_text(book / "chapters/01-squares.md", "The square is", references)
    output = run_make(book, "preview", "CHAPTER=1")
    (error,) = [line for line in output.splitlines() if "01-squares.md" in line]
    assert "{ref}`nowhere`" in error and "WARNING" not in output


def test_killed_build_and_renamed_chapter_match_clean_build(built_book, tmp_path):
    book = write_book(tmp_path / "another book", "old", source=built_book)
    run_make(book, "book")
    before = read_site(book)
    replace_text(book / "chapters/01-old.md", "n = 3", "n = 4")
    with start_make(book, "book") as process:
        assert any("Writing the site" in line for line in process.stdout)
        os.killpg(process.pid, signal.SIGKILL)
    assert read_site(book) == before
    (book / "chapters/01-old.md").unlink()
    (book / "chapters/01-squares.md").write_text(CHAPTER)
    replace_text(book / "_toc.yml", "01-old", "01-squares")
    run_make(book, "book")
    after, clean = read_site(book), read_site(built_book)
    assert [name for name in after | clean if after.get(name) != clean.get(name)] == []
    assert list((book / "_build").rglob("*01-old*")) == []


def test_run_continues_after_failed_claim(book, built_book):
    earlier = book / "_build/runs/01-squares_seed=7_n=4"
    earlier.mkdir(parents=True)
    output = run_make(book, "run", "CHAPTER=1", "P=seed=7 n=4")
    assert "fails: The seed is small" in output and "square = 121" in output
    directory = earlier.with_name(f"{earlier.name}_2")
    notebook = nbformat.read(directory / "01-squares.ipynb", 4)
    assert "seed = 7\nn = 4  # points" in [cell.source for cell in notebook.cells]
    assert (directory / "fig-line.png").read_bytes().startswith(b"\x89PNG")
    assert (directory / "fig-line.pdf").read_bytes().startswith(b"%PDF")
    assert "application/pdf" not in nbformat.writes(notebook)
    assert list(earlier.iterdir()) == [] and read_site(book) == read_site(built_book)


def test_reseed_continues_after_failure_and_tabulates_quotes(book, built_book):
    output = run_make(book, "reseed", "SEEDS=2 3", "JOBS=1", fails=True)
    assert "Failures (2):\n01-squares, seed 2, cell 2" in output
    assert (
        "| square | 25 to 36 |"
        in (book / "_build/reseed/01-squares/quotes.md").read_text()
    )
    assert read_site(book) == read_site(built_book)


def test_only_failed_claim_kills_mutant(book):
    output = run_make(book, "mutate", fails=True)
    assert "wrong: killed in 01-squares by: J has trace" in output
    assert "Survived (1 of 2): crash" in output
    assert (book / "mclib/geometry.py").read_text() == (
        ROOT / "mclib/geometry.py"
    ).read_text()
