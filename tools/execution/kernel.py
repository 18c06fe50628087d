"""The kernel manager for every notebook, a chapter's or a student's."""

import os
import tempfile
from subprocess import DEVNULL
from typing import Any
from uuid import uuid4

from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from traitlets import Dict, Unicode

# One thread fixes the order of summation, and lets chapters share the cores.
THREAD_VARIABLES = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
]
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(THREAD_VARIABLES, "1")
KERNEL_ENVIRONMENT = SINGLE_THREAD_ENVIRONMENT | {
    "TQDM_DISABLE": "1",
    "PYTHONHASHSEED": "0",
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
}


class IsolatedKernelManager(AsyncKernelManager):
    """Starts this interpreter, even if the user has a kernelspec named python3.

    papermill and nbgrader instantiate it, so its options come from a `Config`.
    """

    environment = Dict(help="Variables to add to KERNEL_ENVIRONMENT.").tag(config=True)
    working_directory = Unicode(help="By default, the notebook's.").tag(config=True)

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
        self.transport = "ipc"  # parallel kernels would race for TCP ports
        self.ip = os.path.join(tempfile.gettempdir(), uuid4().hex)
        options["env"] = os.environ | KERNEL_ENVIRONMENT | self.environment
        if self.working_directory:
            options["cwd"] = self.working_directory
        await super().start_kernel(**options, stdout=DEVNULL, stderr=DEVNULL)


def is_exit_requested(reply: dict[str, Any]) -> bool:
    """Return whether a cell called `exit()`, which ends the kernel after its reply."""
    payloads = reply["content"].get("payload", [])
    return any(payload["source"] == "ask_exit" for payload in payloads)
