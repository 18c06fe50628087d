"""A pytest plugin: one BLAS thread, as in the book's kernels.

The workers already use every core, so further threads only spin and wait. BLAS reads
these variables when NumPy is imported, so this plugin is loaded first.
"""

import os

from tools.execution.kernel import SINGLE_THREAD_ENVIRONMENT

os.environ.update(SINGLE_THREAD_ENVIRONMENT)
