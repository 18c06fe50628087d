"""Write executed pages to a staging directory, and run Jupyter Book on it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode

from tools.paths import ROOT, list_files
from tools.site import edition_config, folding, rerun, wheel
from tools.source import citations, labels, toc
from tools.source.edition import Edition

# Sphinx puts a title in parentheses, so "Counting (by hand)" would get two pairs.
PARENTHESIZED_TITLE = re.compile(
    r'("[:`]+\{(?:exercise|prf:\w+)\} .+) \(([^()$]+)\)(?=\\n)'
)
UNTITLED_REFERENCE = re.compile(r"(?<!`)\{(?:num)?ref\}`([\w-]+)`")
# `tools` comes first, since it blocks a slow optional import of nbformat's. At the
# default threshold, collecting garbage among doctrees takes a third of Sphinx's time.
JUPYTER_BOOK_SCRIPT = """
import gc, tools
gc.set_threshold(200_000)
from jupyter_book.cli.main import main
main()
"""


def _add_number_as_title(reference: re.Match[str]) -> str:
    """Give a reference its number, such as "Section 4.2" or "Fig. 4.1", as its title.

    Sphinx would print a `ref` as the heading, and for each `numref` would unpickle the
    whole of the target's page.
    """
    target = labels.collect_targets().get(reference[1])
    if target and target.number:
        return f"{{ref}}`{target} <{reference[1]}>`"
    return reference[0]


def _prepare_path(staging_directory: Path, source: Path) -> Path:
    """Return the staged path of `source`, after creating its parent directory."""
    path = staging_directory / source.relative_to(ROOT)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _list_asset_files() -> list[Path]:
    """List the files that a page may use. Sphinx publishes only those that one does."""
    listed = {page.with_suffix("") for page in toc.list_pages()}

    def is_chapter(path: Path) -> bool:
        """A chapter's source holds solutions, so it is published only as a page."""
        if path.suffix not in (".md", ".ipynb"):
            return False
        return path.with_suffix("") in listed or b"{solution" in path.read_bytes()

    return [path for path in list_files(ROOT / "chapters") if not is_chapter(path)]


def create_stage(
    staging_directory: Path, footer: str = "", edition: Edition | None = None
) -> Path:
    """Stage everything but the pages, and return the path of the staged wheel."""
    shutil.rmtree(staging_directory, ignore_errors=True)
    shutil.copytree(ROOT / "_static", staging_directory / "_static")
    # A copy, since an absolute path would make the site depend on where it is built.
    shutil.copytree(
        Path(__file__).with_name("templates"), staging_directory / "_templates"
    )
    for source in [ROOT / "_toc.yml", *_list_asset_files()]:
        shutil.copyfile(source, _prepare_path(staging_directory, source))
    config = yaml.safe_load((ROOT / "_config.yml").read_text())
    config["html"]["extra_footer"] += footer
    config["html"].setdefault("favicon", "_static/icon.svg")
    bib_files = citations.list_bib_files()
    config["bibtex_bibfiles"] = [str(path.relative_to(ROOT)) for path in bib_files]
    config["only_build_toc_files"] = True  # a notebook beside a chapter is no page
    sphinx_config = config["sphinx"]["config"]
    sphinx_config["extensions"].append("tools.site.extensions")
    sphinx_config.setdefault("templates_path", []).append("_templates")
    sphinx_config.setdefault("togglebutton_open_on_print", False)
    sphinx_config["prf_realtyp_to_countertyp"] = labels.SHARED_COUNTERS
    sphinx_config["bibliography_years"] = {
        key: entry.fields["year"]
        for key, entry in citations.load_entries().items()
        if "year" in entry.fields
    }
    if edition and not edition.is_complete:
        sphinx_config |= edition_config.build_config(edition)
        (staging_directory / "_toc.yml").write_text(
            toc.format_toc(edition.excluded_pages)
        )
    (staging_directory / "_config.yml").write_text(yaml.safe_dump(config))
    return wheel.build_wheel(staging_directory)


def add_text(staging_directory: Path, page: Path, text: str) -> None:
    _prepare_path(staging_directory, page).write_text(text)


def add_notebook(staging_directory: Path, page: Path, notebook: NotebookNode) -> None:
    """Stage an executed notebook instead of its source `page`."""
    folded = folding.fold_boilerplate(notebook)
    rerun.add_parameter_notes(page, folded)
    text = UNTITLED_REFERENCE.sub(_add_number_as_title, nbformat.writes(folded))
    text = PARENTHESIZED_TITLE.sub(r"\1, \2", text)
    add_text(staging_directory, page.with_suffix(".ipynb"), text)


def run_jupyter_book(staging_directory: Path) -> tuple[Path, str]:
    """Build the staged book, and return its HTML directory and Sphinx's warnings."""
    flags = ["--all", "--quiet", "--warningiserror", "--keep-going"]
    command = [
        sys.executable,
        "-c",
        JUPYTER_BOOK_SCRIPT,
        "build",
        *flags,
        str(staging_directory),
    ]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    html_directory = staging_directory / "_build" / "html"
    if not process.returncode:
        return html_directory, ""
    log = re.sub(r"\x1b\[[\d;]*m", "", process.stderr).replace(
        f"{staging_directory}/", ""
    )
    # A line number in a staged notebook means nothing to the author.
    log = re.sub(r"\.ipynb(\.rst)?:\d*:", ".md:", log)
    # Jupyter Book follows Sphinx's message with a traceback that adds nothing.
    message = log.partition("Traceback (most recent call last):")[0].strip()
    return html_directory, message or log or process.stdout
