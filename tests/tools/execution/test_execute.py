"""Executing a notebook, and detecting cells and claims that did not run."""

import itertools
import json
import sys

import numpy as np
import pytest
from PIL import Image

from tests.tools.sample import build_code_notebook
from tools.execution import figures, outputs
from tools.execution.execute import execute_notebook

IMPORTS = """\
import sys, warnings
import matplotlib.pyplot as plt
from IPython.display import clear_output
from mclib.notebook import claim, slider
warnings.simplefilter("ignore")"""
FALSE_CLAIM = 'claim("One is two", 1, equals=2, kind="proved")'
TRUE_CLAIM = 'claim(\n    "One is one", 1, equals=1, kind="proved"\n)'


def test_kernel_ignores_user_kernelspec(tmp_path, monkeypatch):
    (tmp_path / "kernels/python3").mkdir(parents=True)
    kernelspec = {"argv": ["false"], "display_name": "The user's", "language": "python"}
    (tmp_path / "kernels/python3/kernel.json").write_text(json.dumps(kernelspec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    result = execute_notebook(
        build_code_notebook(
            "import os, sys\nprint(sys.prefix, flush=True)\nprint(os.listdir())"
        )
    )
    assert [output.text for output in result.notebook.cells[0].outputs] == [
        f"{sys.prefix}\n[]\n"
    ]


def test_cell_timeout_names_cell():
    result = execute_notebook(
        build_code_notebook("x = 1", "import time; time.sleep(600)"), cell_timeout=3
    )
    assert result.error.startswith("cell 2 (`import time")
    assert outputs.list_failures(result.notebook) == []


def test_deprecations_are_recorded_and_numerical_warnings_fail():
    categories = ["DeprecationWarning", "FutureWarning"]
    cases = list(itertools.product(categories, ["__main__", "mclib.geometry"]))
    cells = [
        f"warnings.warn_explicit('old', {category}, 'file.py', 1, {module!r})"
        for category, module in cases
    ]
    notebook = build_code_notebook("import warnings, numpy", *cells, "numpy.log(0)")
    result = execute_notebook(notebook)
    assert len(result.deprecations) == len(cases)
    for index, (category, _) in enumerate(cases):
        assert result.deprecations[index].startswith(f"cell {index + 2} ")
        assert f"{category}: old" in result.deprecations[index]
    (problem,) = result.list_problems()
    assert problem.startswith("cell 6 ") and "divide by zero" in problem


def test_unchecked_claims_are_reported():
    cases = [
        (FALSE_CLAIM, "was skipped"),
        (f"{FALSE_CLAIM}\nclear_output()", "only 0 of its 1 claims"),
        (
            f"{FALSE_CLAIM}\nclear_output(wait=True)\n{TRUE_CLAIM}",
            "only 1 of its 2 claims",
        ),
        (f"%%capture\n{FALSE_CLAIM}", "only 0 of its 1 claims"),
        (
            f"check = claim\n{FALSE_CLAIM.replace('claim', 'check')}\nclear_output()",
            "only 0",
        ),
        (f"{TRUE_CLAIM}\nfor _ in []:\n    {FALSE_CLAIM}", "line 5 was never checked"),
        (
            f"try:\n    1 / 0\n    {FALSE_CLAIM}\nexcept Exception:\n    pass",
            "never checked",
        ),
        (f"def unused():\n    {FALSE_CLAIM}", "never checked"),
        (f"%%writefile draft.py\n{FALSE_CLAIM}", "never checked"),
    ]
    notebook = build_code_notebook(IMPORTS, *(source for source, _ in cases))
    notebook.cells[1].metadata.tags = ["skip-execution"]
    problems = execute_notebook(notebook).list_problems()
    assert len(problems) == len(cases)
    for number, (_, message) in enumerate(cases, 2):
        assert any(p.startswith(f"cell {number} ") and message in p for p in problems)


def test_claims_in_functions_loops_and_timed_cells():
    helper = "\ndef check(x):\n    claim('Small', x, at_most=9, kind='proved')"
    loop = "for x in range(3):\n    check(x)"
    result = execute_notebook(
        build_code_notebook(
            IMPORTS, helper, loop, "", f"%%time\n{TRUE_CLAIM}", TRUE_CLAIM
        )
    )
    assert (
        result.list_problems() == [] and len(outputs.get_claims(result.notebook)) == 5
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [("sys.exit()", "SystemExit"), ("exit()", "ends the kernel"), ("1 / 0", "Zero")],
)
def test_early_exit_is_error_despite_tags(source, message):
    notebook = build_code_notebook(IMPORTS, source, FALSE_CLAIM)
    notebook.cells[1].metadata.tags = ["raises-exception"]
    (problem,) = execute_notebook(notebook).list_problems()
    assert problem.startswith("cell 2 ") and message in problem


def test_pdf_figures_have_no_type_3_fonts(tmp_path):
    draw = "def draw(k):\n    plt.title(rf'$\\rho^{k}$ and ρ')\n    return plt.gcf()"
    cells = [draw, "draw(1)\nplt.show()", "slider(draw, [1, 2], 'k', 'A title')"]
    result = execute_notebook(build_code_notebook(IMPORTS, *cells), with_pdf=True)
    figures.save_figures(result.notebook, tmp_path)
    for name in ("cell-3", "cell-4"):
        pdf = (tmp_path / f"{name}.pdf").read_bytes()
        assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    figures.drop_pdfs(result.notebook)
    assert [len(cell.outputs) for cell in result.notebook.cells[2:]] == [1, 1]
    assert result.list_problems() == [] and figures.PDF_MIME_TYPE not in json.dumps(
        result.notebook
    )


def test_png_is_neither_clipped_nor_padded(tmp_path):
    setup = f"{IMPORTS}\nplt.rc('figure.constrained_layout', use=True)"
    cells = [
        "plt.plot([0, 1]);",
        "plt.imshow([[0], [1], [2]]);",  # leaves wide margins
        "plt.plot([0, 1])\nplt.gcf().text(1.2, 0.5, 'outside the canvas');",
        "plt.figure();",
    ]
    result = execute_notebook(build_code_notebook(setup, *cells))
    figures.save_figures(result.notebook, tmp_path)
    plain, narrow, wide = (
        np.asarray(Image.open(path).convert("L")) for path in sorted(tmp_path.iterdir())
    )
    assert plain.shape == (480, 640)
    assert narrow.shape[1] < 640 / 2 and wide.shape[1] > 640 * 1.2
    for pixels in plain, narrow, wide:
        assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255
