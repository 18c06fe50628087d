"""The observed entries of a matrix, and the sampling operator on them."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
lazy import pandas as pd

from .. import checks
from ..checks import Array

# Dense products are faster than sparse ones up to this size, or from this density.
MAX_DENSE_CELL_COUNT = 10_000
MIN_DENSE_FRACTION = 1 / 4
CHUNK_SIZE = 40_000  # floats gathered at a time, so that they stay in cache
# Cost model of `sample`: gathering one entry's rows of A and B costs as much as forming
# GATHER_COST * min(rank, MAX_GATHER_WIDTH) cells of A Bᵀ. The rank is capped because
# further columns share a cache line.
GATHER_COST = 6
MAX_GATHER_WIDTH = 4

type Labels = pd.Index | None  # evaluated lazily, so pandas is not loaded


@dataclass(frozen=True, eq=False, repr=False)
class Observations:
    """Entry (rows[k], columns[k]) is values[k], sorted by row and then by column.

    Ω is the set of these positions, and a vector `w` has one value for each of them.
    Duplicate entries occur only during parsing and in lists of measured distances. The
    sampling operator assumes that there are none.
    """

    rows: Array
    columns: Array
    values: Array
    shape: tuple[int, int]
    row_labels: Labels = None
    column_labels: Labels = None
    backend: str = "pandas"  # the data frame library in which results are returned

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        m, n = self.shape
        return f"<{len(self):,} observed entries of a {m} × {n} matrix>"

    def format_entry(self, i: int | np.integer, j: int | np.integer) -> str:
        """Format entry (i, j) with its labels, for an error message."""
        if self.row_labels is None or self.column_labels is None:
            return f"({i}, {j})"
        row = self.row_labels[[i]].tolist()[0]
        column = self.column_labels[[j]].tolist()[0]
        return repr((row, column))

    def format_entry_at(self, k: int | np.integer) -> str:
        """Format the k-th observed entry with its labels."""
        return self.format_entry(self.rows[k], self.columns[k])

    def get_entries(self, indices: Array) -> tuple[Array, Array, Array]:
        """Return the rows, columns and values of the entries at `indices`."""
        return self.rows[indices], self.columns[indices], self.values[indices]

    @cached_property
    def flat(self) -> Array:
        """The entries' indices in the raveled matrix, ascending."""
        return self.rows * self.shape[1] + self.columns

    @cached_property
    def counts(self) -> tuple[Array, Array]:
        """The number of entries in each row, and in each column."""
        _, indptr = self._csr_structure
        return np.diff(indptr), np.bincount(self.columns, minlength=self.shape[1])

    @cached_property
    def _is_dense(self) -> bool:
        cell_count = self.shape[0] * self.shape[1]
        return (
            cell_count <= MAX_DENSE_CELL_COUNT
            or len(self) >= MIN_DENSE_FRACTION * cell_count
        )

    @cached_property
    def _csr_structure(self) -> tuple[Array, Array]:
        """The `indices` and `indptr` arrays of the CSR format."""
        indptr = np.searchsorted(self.rows, np.arange(self.shape[0] + 1))
        dtype = sparse.get_index_dtype(maxval=max(len(self), *self.shape))
        return self.columns.astype(dtype), indptr.astype(dtype)

    def sample(self, A: Array, B: Array) -> Array:
        """Return the entries of A Bᵀ on Ω, in O(|Ω| r), by the fastest method."""
        if not A.size:
            return np.zeros(len(self))
        if self._is_dense:
            return A.dot(B.T).take(self.flat)
        m, n = self.shape
        if m * n > GATHER_COST * min(A.shape[1], MAX_GATHER_WIDTH) * len(self):
            return sample_product(A, B, self.rows, self.columns)
        return self._sample_by_rows(A, B.T.copy())

    def _sample_by_rows(self, A: Array, Bt: Array) -> Array:
        """Form the product in chunks of rows, and keep the observed entries."""
        m, n = self.shape
        _, indptr = self._csr_structure
        entries = np.empty(len(self), np.result_type(A, Bt, np.float32))
        chunk_length = 1 + CHUNK_SIZE // n
        for i in range(0, m, chunk_length):
            chunk = slice(indptr[i], indptr[min(i + chunk_length, m)])
            entries[chunk] = (
                A[i : i + chunk_length].dot(Bt).take(self.flat[chunk] - i * n)
            )
        return entries

    def scatter(self, w: Array) -> Any:
        """Return the matrix with `w` on Ω and zero elsewhere, dense or sparse."""
        if not self._is_dense:
            return self.sparse(w)
        W = np.zeros(self.shape)
        W.ravel()[self.flat] = w
        return W

    def multiply_factors(self, w: Array, A: Array, B: Array) -> tuple[Array, Array]:
        """Return P B and Pᵀ A, for the matrix P with `w` on Ω."""
        if self._is_dense:
            P = self.scatter(w)
            return P.dot(B), P.T.dot(A)
        # Shallow copies skip SciPy's validation, which can cost more than the products.
        P, Pt = map(copy, self._sparse_templates)
        P.data = Pt.data = w
        return P @ B, Pt @ A

    @cached_property
    def _sparse_templates(self) -> tuple[Any, Any]:
        template = self.sparse(self.values)
        return template, template.T

    @cached_property
    def zero_filled(self) -> Any:
        return self.scatter(self.values)

    @cached_property
    def indicator(self) -> Any:
        return self.scatter(np.ones(len(self)))

    def sparse(self, w: Array) -> sparse.csr_array:
        """Return the sparse matrix with `w` on Ω."""
        return sparse.csr_array((w, *self._csr_structure), shape=self.shape)

    def dense(self) -> Array:
        """Return the observations as an array, with NaN for a missing entry."""
        checks.check_memory(
            "a dense table", self.shape[0] * self.shape[1], "keep it sparse"
        )
        table = np.full(self.shape, np.nan)
        table[self.rows, self.columns] = self.values
        return table

    @property
    def mask(self) -> Array:
        """True on Ω, as a dense array."""
        return ~np.isnan(self.dense())


def sample_product(A: Array, B: Array, rows: Array, columns: Array) -> Array:
    """Return the entries (rows[k], columns[k]) of A Bᵀ, without forming it."""
    A, B = np.ascontiguousarray(A), np.ascontiguousarray(B)  # or each `take` copies
    entries = np.empty(len(rows), np.result_type(A, B, np.float32))
    ones = np.ones(A.shape[1], entries.dtype)  # a product is faster than a sum
    chunk_length = CHUNK_SIZE // max(A.shape[1], 1)
    for k in range(0, len(rows), chunk_length):
        terms = A.take(rows[k : k + chunk_length], axis=0)
        terms *= B.take(columns[k : k + chunk_length], axis=0)
        entries[k : k + chunk_length] = terms.dot(ones)
    return entries


def select_entries(table: Observations, selection: Array) -> Observations:
    """Return the table with only the entries that `selection` selects."""
    return replace(
        table,
        rows=table.rows[selection],
        columns=table.columns[selection],
        values=table.values[selection],
    )


def exclude_entries(table: Observations, mask: Array) -> Observations:
    """Return the table without the entries in `mask`, or itself if there are none."""
    return select_entries(table, ~mask) if mask.any() else table


def drop_empty(table: Observations) -> tuple[Observations, Array, Array]:
    """Return the table without empty rows and columns, and the remaining indices."""
    i, rows = _compress_indices(table.rows)
    j, columns = _compress_indices(table.columns)
    return Observations(i, j, table.values, (len(rows), len(columns))), rows, columns


def _compress_indices(index: Array) -> tuple[Array, Array]:
    """Return each index's rank among the unique indices, and those indices."""
    is_present = np.bincount(index) > 0
    ranks = index if is_present.all() else is_present.cumsum()[index] - 1
    return ranks, np.flatnonzero(is_present)


def search_sorted(sorted_values: Array, keys: Array) -> tuple[Array, Array]:
    """Return each key's first index in a sorted array, and whether it is present."""
    if not len(sorted_values):
        return np.zeros_like(keys), np.zeros(np.shape(keys), bool)
    indices = np.minimum(np.searchsorted(sorted_values, keys), len(sorted_values) - 1)
    return indices, sorted_values[indices] == keys
