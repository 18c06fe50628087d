"""Split a square table into its two triangles, and symmetrize it."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.observations import Observations, search_sorted, select_entries
from ..checks import Array
from .square import read_square
from .tables import build_observations, drop_duplicates

SYMMETRY_RTOL = 1e-5  # relative asymmetry that single precision can explain


def read_symmetric(observed: Any) -> Observations:
    """Return each entry of a symmetric table once, with row ≤ column."""
    return symmetrize(read_square(observed).table)


def symmetrize(table: Observations) -> Observations:
    """Average each entry with its transpose, after checking that the two are close."""
    upper, lower = split_triangles(drop_duplicates(table))
    if not len(lower):
        return upper
    indices, has_transpose = search_sorted(upper.flat, lower.flat)
    indices = indices[has_transpose]
    above, below = upper.values[indices], lower.values[has_transpose]
    differ = ~is_close(above, below)
    if differ.any():
        k = differ.argmax()
        raise ValueError(
            f"not symmetric: entry {upper.format_entry_at(indices[k])} is {above[k]:g}"
            f" but its transpose is {below[k]:g}; correct one, or average the table"
            " with its transpose"
        )
    upper.values[indices] = (above + below) / 2
    return concatenate_entries(upper, select_entries(lower, ~has_transpose))


def split_triangles(table: Observations) -> tuple[Observations, Observations]:
    """Return the entries with row ≤ column, and the others transposed."""
    below = table.rows > table.columns
    lower = select_entries(table, below)
    transposed = replace(lower, rows=lower.columns, columns=lower.rows)
    order = np.argsort(transposed.flat, stable=True)
    return select_entries(table, ~below), select_entries(transposed, order)


def is_close(a: Array, b: Array) -> Array:
    """Return a mask of the pairs that differ by no more than rounding error."""
    mean_magnitude = abs(a).sum() / max(len(a), 1)
    return abs(a - b) <= 2 * SYMMETRY_RTOL * (abs(a) + mean_magnitude)


def concatenate_entries(first: Observations, second: Observations) -> Observations:
    """Concatenate the entries of two tables that have the same labels."""
    if not len(second):
        return first
    return build_observations(
        np.r_[first.rows, second.rows],
        np.r_[first.columns, second.columns],
        np.r_[first.values, second.values],
        first.shape,
        first.row_labels,
        first.column_labels,
    )
