"""Execute a notebook with papermill, and verify that every cell and claim ran."""

import json
import logging
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Without this the first kernel warns that it is building the font cache.
import matplotlib.font_manager  # noqa: F401
import papermill
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from traitlets.config import Config

from tools.execution import outputs
from tools.execution.kernel import IsolatedKernelManager, is_exit_requested
from tools.execution.outputs import describe_cell
from tools.paths import ROOT
from tools.source import pages

START_TIMEOUT = 300  # seconds for a kernel to import mclib on a busy computer
# Reuse freed arrays' memory and back it with huge pages, which avoids page faults.
MALLOC_TUNABLES = ":".join(
    [
        f"glibc.malloc.mmap_threshold={2**25}",
        f"glibc.malloc.trim_threshold={2**28}",
        "glibc.malloc.hugetlb=1",
    ]
)

# ExecutionResult reports the error instead.
logging.getLogger("papermill").setLevel(logging.CRITICAL)


@dataclass
class ExecutionResult:
    """A notebook with the outputs of the cells that ran, and what went wrong."""

    notebook: NotebookNode
    error: str = ""  # the error that ended execution
    skipped_checks: list[str] = field(default_factory=list)  # cells and claims
    cpu_seconds: list[float] = field(default_factory=list)  # for each code cell
    deprecations: list[str] = field(default_factory=list)  # these stop no build

    def list_problems(self) -> list[str]:
        """List everything that fails the build."""
        errors = [self.error] if self.error else []
        return [*outputs.list_failures(self.notebook), *self.skipped_checks, *errors]


class StopExecution(Exception):
    """Ends execution early. The ExecutionResult holds the reason."""


@dataclass
class CellRecorder:
    """Copies each cell's outputs into a result, and checks them with the call log."""

    result: ExecutionResult
    call_log: Path  # written by extensions/claim_recorder.py
    stop_at_failed_claim: bool
    calls: list[tuple[str, int]] = field(default_factory=list)
    cells_with_calls: list[NotebookNode] = field(default_factory=list)

    def record_cell(
        self, cell: NotebookNode, cell_index: int, execute_reply: dict[str, Any]
    ) -> None:
        notebook = self.result.notebook
        # Only outputs are copied, since papermill's timestamps differ between runs.
        original = notebook.cells[cell_index]
        visible, deprecations = outputs.split_deprecations(cell.outputs)
        original.outputs = outputs.merge_streams(outputs.drop_quote_summaries(visible))
        original.execution_count = outputs.get_cell_number(notebook, original)
        location = describe_cell(notebook, original)
        self.result.deprecations += [f"{location}: {text}" for text in deprecations]
        if error := _extract_error(execute_reply):
            self.result.error = f"{location}: {error}"
            raise StopExecution
        claims = outputs.get_cell_claims(original)
        call_count = self._read_call_log()
        if call_count:
            self.cells_with_calls.append(original)
        if call_count > len(claims):
            self.result.skipped_checks.append(
                f"{location}: only {len(claims)} of its {call_count} claims left a "
                "verdict. Do not clear or capture a claim's output."
            )
        if self.stop_at_failed_claim and any(c["verdict"] == "fails" for c in claims):
            raise StopExecution

    def _read_call_log(self) -> int:
        """Record the last cell's CPU time and calls, and return how many it made."""
        if not self.call_log.exists():  # importing mclib failed, as a cell will report
            return 0
        log = json.loads(self.call_log.read_text())
        cpu_seconds = self.result.cpu_seconds
        cpu_seconds.append(log["cpu_seconds"] - sum(cpu_seconds))
        previous_count = len(self.calls)
        self.calls = log["calls"]
        return len(self.calls) - previous_count

    def find_skipped_checks(self) -> Iterator[str]:
        """Yield an error for each cell that did not run and each claim not reached."""
        notebook = self.result.notebook
        skipped_cells = _list_unexecuted_cells(notebook)
        for cell in pages.get_code_cells(notebook):
            location = describe_cell(notebook, cell)
            if cell in skipped_cells:
                yield f"{location}: was skipped, but every code cell must run."
                continue
            is_magic = cell.source.lstrip().startswith("%%")
            if (
                is_magic
                and "claim(" in cell.source
                and cell not in self.cells_with_calls
            ):
                yield f"{location}: a claim under its cell magic was never checked."
            code = pages.transform_magics(cell).strip()
            reached = {line for source, line in self.calls if source.strip() == code}
            for call in pages.find_calls(cell, "claim"):
                if call.lineno not in reached:
                    yield (
                        f"{location}: the claim on its line {call.lineno} was never "
                        "checked. State a condition with `given=`, not with `if`."
                    )


def _extract_error(reply: dict[str, Any]) -> str:
    """Return a cell's error. papermill ignores `sys.exit()`, and nbclient some tags."""
    content = reply["content"]
    if content["status"] == "ok":
        return "exit() ends the kernel" if is_exit_requested(reply) else ""
    trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content.get("traceback", [])[1:]))
    return f"{content.get('ename')}: {content.get('evalue')}\n{trace}"


def _list_unexecuted_cells(notebook: NotebookNode) -> list[NotebookNode]:
    cells = pages.get_code_cells(notebook)
    return [c for c in cells if c.source.strip() and c.execution_count is None]


def _build_kernel_config(
    temporary_directory: Path, library_root: Path, call_log: Path
) -> Config:
    """Configure an empty working directory, and none of the user's own settings."""
    working_directory = temporary_directory / "empty"
    working_directory.mkdir()
    config = Config()
    config.IsolatedKernelManager.working_directory = str(working_directory)
    config.IsolatedKernelManager.environment = {
        "PYTHONPATH": os.pathsep.join([str(library_root), str(ROOT)]),
        "IPYTHONDIR": str(temporary_directory),
        "MATPLOTLIBRC": os.devnull,
        "MCLIB_CALL_LOG": str(call_log),
        "GLIBC_TUNABLES": MALLOC_TUNABLES,
    }
    return config


def execute_notebook(
    notebook: NotebookNode,
    library_root: Path = ROOT,
    cell_timeout: int | None = None,
    stop_at_failed_claim: bool = False,
    with_pdf: bool = False,
) -> ExecutionResult:
    """Fill in the notebook's outputs, importing mclib from `library_root`."""
    result = ExecutionResult(notebook)
    extensions = ["claim_recorder", "deprecations", "png_figures"]
    if with_pdf:
        extensions.append("pdf_figures")
    with tempfile.TemporaryDirectory() as temporary_directory:
        call_log = Path(temporary_directory, "calls.json")
        recorder = CellRecorder(result, call_log, stop_at_failed_claim)
        try:
            papermill.execute_notebook(
                notebook,
                None,
                progress_bar=False,
                kernel_manager_class=IsolatedKernelManager,
                config=_build_kernel_config(
                    Path(temporary_directory), library_root, call_log
                ),
                extra_arguments=[
                    f"--ext=tools.execution.extensions.{name}" for name in extensions
                ],
                on_cell_executed=recorder.record_cell,
                start_timeout=START_TIMEOUT,
                execution_timeout=cell_timeout,
                shutdown_kernel="immediate",
            )
        except StopExecution:
            pass
        except papermill.PapermillExecutionError as error:  # displayed but not raised
            location = describe_cell(notebook, notebook.cells[error.cell_index])
            result.error = f"{location}: {error.ename}: {error.evalue}"
        except (CellTimeoutError, DeadKernelError) as error:
            location = describe_cell(notebook, _list_unexecuted_cells(notebook)[0])
            result.error = f"{location}: {str(error).splitlines()[0]}"
        else:
            result.skipped_checks += recorder.find_skipped_checks()
    return result
