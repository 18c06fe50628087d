"""Convert arrays and data frames to validated observations, and results back."""

# ruff: noqa: F401

from .bounds import read_bounds
from .distances import read_distances, read_ranges
from .frames import to_frame
from .lookup import find_labels, get_indices, get_labels
from .symmetric import read_symmetric
from .tables import (
    build_observations,
    drop_duplicates,
    from_entries,
    read_new_rows,
    read_table,
)
