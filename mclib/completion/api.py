"""`complete`, and the fit that it returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import norm

from .. import checks, io
from .._core.observations import Observations, drop_empty, search_sorted, select_entries
from ..checks import Array, format_count
from . import diagnostics, prediction_intervals
from .bounds import clip_to_stated
from .multiple_imputation import sample_table
from .noisy import NoisyEstimate
from .solver import Estimate, Options, solve
lazy from .. import plots

CHUNK_SIZE = 10**6  # entries of a dense result that are computed at a time
HOLDOUT_FRACTION = 0.2

# Maps the indices (i, j) of non-empty rows and columns to values.
type EntryFunction = Callable[[Array, Array], Array]


def complete(observed: Any, rank: int | None = None, bounds: Any = None) -> Fit:
    """Impute the missing entries of a table with a low-rank model.

    The fit is exact if some low rank reproduces the entries, by rank-adaptive
    alternating least squares. Otherwise it is variational Bayesian factor analysis
    (Ilin and Raiko, 2010) with row and column offsets, which a kernel density prior
    refines if the table has few columns. Outliers, such as −999 or a slipped decimal
    point, are excluded from the fit and listed.

    Parameters
    ----------
    observed : array, DataFrame, sparse array or the result of ``from_entries``
        The table. A missing entry is NaN, masked, or absent from a sparse array.
        Symmetry is never assumed.
    rank : int, optional
        An upper bound on the rank, not counting offsets. The default is 50.
    bounds : (low, high), or a mapping from columns to such pairs, optional
        Known limits, with None for no limit. All imputed values and intervals keep to
        them, and an observed entry outside them is an error. In other columns a noisy
        fit infers bounds: counts, 0/1 columns and ratings stay in range, and a column
        without negative entries stays positive unless a prediction is clearly below 0.

    Returns
    -------
    Fit
        Print it for a short summary.

    Raises
    ------
    MemoryError
        If the table needs a rank that ``mclib.checks.MEMORY_LIMIT`` does not allow.

    Examples
    --------
    >>> fit = mclib.complete([[1, 2], [2, 4], [3, np.nan]])
    >>> fit.filled().round(6)
    array([[1., 2.],
           [2., 4.],
           [3., 6.]])
    >>> fit = mclib.complete([[1, 2], [2, 4], [3, np.nan]], bounds=(0, 5))
    >>> print(fit.predict(2, 1))
    5.0
    """
    observations = io.read_table(observed)
    if rank is not None:
        rank = checks.check_integer("rank", rank, 1, min(observations.shape))
    limits = io.read_bounds(observations, bounds)
    nonempty, rows, columns = drop_empty(observations)
    options = Options(rank, limits[:, columns])
    return Fit(observations, options, solve(nonempty, options), rows, columns)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A completed table, as ``complete`` returns it.

    It can be pickled, and loaded by the same version of mclib.

    Attributes
    ----------
    observed : Observations
        The entries that were given.

    Examples
    --------
    >>> fit = mclib.complete([[1, 2], [2, 4], [3, np.nan]])
    >>> fit.rank, fit.exact
    (1, True)
    """

    observed: Observations
    _options: Options
    _estimate: Estimate  # of the non-empty rows and columns, which are these:
    _rows: Array
    _columns: Array

    @property
    def rank(self) -> int:
        """The rank found, not counting the offsets of a noisy fit."""
        return self._estimate.rank

    @property
    def exact(self) -> bool:
        """Whether that rank reproduces every entry, other than the ``suspects``."""
        return not isinstance(self._estimate, NoisyEstimate)

    @property
    def converged(self) -> bool:
        """Whether the iteration converged. That alone does not make the answer good."""
        return self._estimate.converged

    @property
    def residual(self) -> float:
        """The r.m.s. residual of ``factors`` on the inliers, in the table's units."""
        inliers = self._inliers
        residuals = inliers.sample(*self._estimate.factors) - inliers.values
        return float(norm(residuals) / np.sqrt(len(inliers)))

    def filled(self) -> Any:
        """Return the whole table, with its missing entries imputed.

        Returns
        -------
        array or DataFrame
            The observed entries are as given, suspects included. An entry for which the
            data supports no number stays NaN.
        """
        return self._build_table(self._estimate.predict)

    def predict(self, rows: Any, columns: Any, unknown: str = "raise") -> Array:
        """Return entries of ``filled()``, pair by pair, without forming it.

        Parameters
        ----------
        rows, columns : labels, or indices if the table has no labels
            Entry k of the result is at ``(rows[k], columns[k])``. They broadcast.
        unknown : {"raise", "nan"}
            Whether a label that the table lacks is an error, or gives NaN.

        Returns
        -------
        array

        Examples
        --------
        >>> fit = mclib.complete([[1, 2], [2, 4], [3, np.nan]])
        >>> fit.predict([2, 7], [1, 1], unknown="nan").round(6)
        array([ 6., nan])
        """
        return self._look_up(self._estimate.predict, rows, columns, unknown)

    def interval(
        self,
        level: float = 0.9,
        rows: Any = None,
        columns: Any = None,
        unknown: str = "raise",
    ) -> tuple[Any, Any]:
        """Return prediction intervals for the missing entries, noise included.

        The method is split conformal prediction. The model's standard deviations are
        scaled to cover the right fraction of the entries that ``held_out()`` hides, so
        the first call fits the table up to three more times. The level holds on
        average over the missing entries, if they are like the observed ones.

        Where too few entries show the noise, an interval is at least as wide as
        Student's for one more entry of its column. It is infinite if the column's
        entries are few and all equal, as a single entry is.

        Parameters
        ----------
        level : float
            The fraction of the values to cover, between 0 and 1.
        rows, columns : labels or indices, optional
            Pairs, as for ``predict``. With them no table is formed.
        unknown : {"raise", "nan"}
            As for ``predict``.

        Returns
        -------
        low, high : arrays or DataFrames
            Like ``filled()``, or like ``predict`` for pairs, and NaN where those are.
            The two are equal at an observed entry, and throughout an exact fit. They
            keep to the bounds that the imputed values keep to, except that an infinite
            interval ignores inferred ones.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> table = np.outer(rng.normal(size=200), rng.normal(size=20))
        >>> table += 0.1 * rng.normal(size=table.shape)
        >>> missing = rng.random(table.shape) < 0.3
        >>> low, high = mclib.complete(np.where(missing, np.nan, table)).interval(0.9)
        >>> covered = (low <= table) & (table <= high)
        >>> print(covered[missing].mean().round(1))
        0.9
        """
        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise ValueError(f"level must be between 0 and 1, like 0.9, not {level!r}")
        if (rows is None) != (columns is None):
            raise ValueError(
                "rows and columns must both be given or both be None;"
                f" got {rows=}, {columns=}"
            )

        def compute_side(sign: int) -> Any:
            function: EntryFunction = self._estimate.predict
            if isinstance(self._estimate, NoisyEstimate):
                function = partial(
                    prediction_intervals.compute_endpoints,
                    self._estimate,
                    self._calibration,
                    level,
                    sign,
                )
            if rows is not None:
                return self._look_up(function, rows, columns, unknown)
            return self._build_table(function)

        return compute_side(-1), compute_side(1)

    def sample_imputations(self, count: int, seed: checks.Seed = 0) -> list[Any]:
        """Return completed tables for multiple imputation.

        An analysis of ``filled()`` is biased and overconfident. Analyze each of these
        tables instead, and pool the results by Rubin's rules. The missing entries are
        drawn jointly, with noise and with the uncertainty of the parameters. For a
        table of up to 64 columns and at least twice as many rows, the method is EM for
        a full covariance matrix under the Bayesian bootstrap. Other tables get draws
        from the posterior of the factor model.

        Parameters
        ----------
        count : int
            The number of tables, commonly 10 to 50.
        seed : int
            The seed of the random draws.

        Returns
        -------
        list of arrays or DataFrames
            Like ``filled()``, and equal to it for an exact fit. Draws keep to the
            ``bounds`` that were stated, but not to inferred ones, since clipping biases
            an analysis. So a drawn count can be negative.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> table = rng.normal(size=(100, 1)) + rng.normal(size=(100, 3))
        >>> table[:30, 0] = np.nan
        >>> tables = mclib.complete(table).sample_imputations(5)
        >>> len(tables), bool(tables[0][0, 0] == tables[1][0, 0])
        (5, False)
        """
        count = checks.check_integer("count", count)
        m, n = self.observed.shape
        advice = "pass a smaller count, with several seeds"
        checks.check_memory("the imputed tables", count * m * n, advice)
        rng = np.random.default_rng(seed)

        def draw_table() -> Any:
            if not isinstance(self._estimate, NoisyEstimate):
                return self.filled()
            X = clip_to_stated(sample_table(self._estimate, rng), self._options.limits)
            return self._build_table(lambda i, j: X[i, j])

        return [draw_table() for _ in range(count)]

    def fill(self, rows: Any) -> Any:
        """Impute rows that the fit has not seen, without fitting again.

        Parameters
        ----------
        rows : array, DataFrame or sparse array
            More rows of the table, or a single one. A DataFrame's columns are matched
            by label, and any that it lacks are missing.

        Returns
        -------
        array, DataFrame or Series
            Those rows, as ``filled()`` would give them. An outlier does not affect the
            imputed values, if the rest of its row contradicts it.

        Examples
        --------
        >>> fit = mclib.complete([[1, 2], [2, 4], [3, np.nan]])
        >>> fit.fill([[5, np.nan], [np.nan, 8]]).round(6)
        array([[ 5., 10.],
               [ 4.,  8.]])
        """
        if isinstance(rows, pd.Series):
            return self.fill(pd.DataFrame([rows])).iloc[0].rename(rows.name)
        if not isinstance(rows, Observations) and len(np.shape(rows)) == 1:
            return self.fill(np.reshape(rows, (1, -1)))[0]
        new = io.read_new_rows(self.observed, rows)
        m, n = new.shape
        checks.check_memory("the filled rows", m * n, "pass fewer rows")
        X = np.full(new.shape, np.nan)
        # No column outside the main block is tied to it.
        is_main = self._estimate.flexes.find_main_block()[1]
        known = select_entries(new, np.isin(new.columns, self._columns[is_main]))
        if len(known):
            columns = self._columns.searchsorted(known.columns)
            known, kept_rows, _ = drop_empty(known)
            known = replace(
                known, columns=columns, shape=(len(kept_rows), len(is_main))
            )
            predictions = self._estimate.predict_rows(known)
            X[kept_rows[:, None], self._columns[is_main]] = predictions[:, is_main]
        return _merge_observed(X, new)

    @property
    def factors(self) -> tuple[Any, Any]:
        """The factors ``A`` and ``B``, as DataFrames if the table has labels.

        ``A @ B.T`` is the low-rank fit in the table's units, before the kernel density
        prior and any bounds, and has numbers even where ``filled()`` has none. There is
        a column for each component, and a noisy fit adds "row offset" and
        "column offset". An empty row or column of the table has NaN.
        """
        names: list[Any] = list(range(self.rank))
        if not self.exact:
            names += ["row offset", "column offset"]
        A, B = (np.full((size, len(names)), np.nan) for size in self.observed.shape)
        A[self._rows], B[self._columns] = self._estimate.factors
        if self.observed.column_labels is None:
            return A, B
        row_labels, column_labels = io.get_labels(self.observed)
        return pd.DataFrame(A, row_labels, names), pd.DataFrame(B, column_labels, names)

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """The entries that look like outliers, and so were excluded from the fit.

        A DataFrame of their ``row``, ``column``, ``given`` value and ``expected`` one.
        """
        outliers = select_entries(self.observed, self._estimate.outlier_mask)
        i, j = outliers.rows, outliers.columns
        row_labels, column_labels = io.get_labels(outliers)
        fields = {
            "row": row_labels[i].to_flat_index(),
            "column": column_labels[j].to_flat_index(),
            "given": outliers.values,
            "expected": self._evaluate(self._estimate.predict, i, j),
        }
        return pd.DataFrame(fields)

    @cached_property
    def undetermined(self) -> pd.DataFrame:
        """The rows and columns that the data does not determine. Every NaN is in one.

        A DataFrame of their ``axis``, ``label``, number of ``entries`` and ``reason``.
        A noisy fit lists a row or column whose standard errors are more than three
        times the typical ones, blocks that too few entries connect to fix their
        alignment, and a column that has too few entries to show a spread.
        """
        return diagnostics.list_undetermined(self.observed, self._estimate)

    def held_out(
        self, fraction: float = HOLDOUT_FRACTION, seed: checks.Seed = 0
    ) -> pd.DataFrame:
        """Cross-validate: hide some entries, refit, and score that fit and the means.

        Rows take on the missingness patterns of other rows, so that the hidden entries
        are about as hard to predict as the missing ones. A complete table hides
        scattered entries. Unless the table is large, three such trials are pooled.

        Parameters
        ----------
        fraction : float
            The fraction of the entries to hide, at most, in the incomplete columns.
        seed : int
            The seed that chooses them.

        Returns
        -------
        DataFrame
            Each method's r.m.s. error, in the table's units and in its columns'
            standard deviations. The ``suspects`` are not scored.
        """
        fraction = checks.check_positive("fraction", fraction, below=1)
        is_default = (fraction, seed) == (HOLDOUT_FRACTION, 0)
        result = (
            self._calibration if is_default else self._cross_validate(fraction, seed)
        )
        return prediction_intervals.tabulate_errors(self._inliers, result)

    def plot(self) -> Any:
        """Draw the table beside its completion, and return the figure."""
        return plots.plot_completion(self.observed.dense(), self.filled())

    def __repr__(self) -> str:
        m, n = self.observed.shape
        status = "Converged" if self.converged else "NOT converged"
        kind = "an exact fit" if self.exact else "offsets and a noisy fit"
        entries = f"{len(self.observed):,} entries of a {m:,} × {n:,} table"
        lines = [f"{status}: {kind} of rank {self.rank} to {entries}."]
        lines.append(f"Residual: {self.residual:.3g} r.m.s.")
        if isinstance(self._estimate, NoisyEstimate):
            lines += diagnostics.describe_noisy(self._estimate)
        if count := len(self.suspects):
            outliers = format_count(count, "outlier")
            lines.append(f"Excluded: {outliers}, kept as given: see suspects.")
        groups = self.undetermined.groupby(["axis", "reason"]).size().items()
        listed = [f"{format_count(k, axis)} ({reason})" for (axis, reason), k in groups]
        lines.append(f"Undetermined: {'; '.join(listed) or 'nothing'}.")
        return "\n".join(lines)

    @property
    def _inliers(self) -> Observations:
        return select_entries(
            drop_empty(self.observed)[0], ~self._estimate.outlier_mask
        )

    @cached_property
    def _calibration(self) -> pd.DataFrame:
        return self._cross_validate(HOLDOUT_FRACTION, 0)

    def _cross_validate(self, fraction: float, seed: checks.Seed) -> pd.DataFrame:
        return prediction_intervals.cross_validate(
            drop_empty(self.observed)[0], self._estimate, self._options, fraction, seed
        )

    def _build_table(self, function: EntryFunction) -> Any:
        """Return the whole table, with the values of `function` where it is missing."""
        m, n = self.observed.shape
        advice = "give rows and columns to predict or interval"
        checks.check_memory("the whole table", m * n, advice)
        X = np.full((m, n), np.nan)
        step = 1 + CHUNK_SIZE // n
        for rows in np.split(self._rows[:, None], range(step, len(self._rows), step)):
            X[rows, self._columns] = self._evaluate(function, rows, self._columns)
        return _merge_observed(X, self.observed)

    def _look_up(
        self, function: EntryFunction, rows: Any, columns: Any, unknown: str
    ) -> Array:
        """Return the observed entries at the user's pairs, or else `function`'s."""
        if unknown not in ("raise", "nan"):
            raise ValueError(f"unknown must be 'raise' or 'nan', not {unknown!r}")
        observed = self.observed
        i, j = io.get_indices(observed, rows, columns, strict=unknown == "raise")
        values = self._evaluate(function, i.ravel(), j.ravel()).reshape(i.shape)
        index, is_observed = search_sorted(observed.flat, i * observed.shape[1] + j)
        return np.where(is_observed & (j >= 0), observed.values[index], values)[()]

    def _evaluate(self, function: EntryFunction, rows: Array, columns: Array) -> Array:
        """Return `function` at these indices of the table, or NaN if unidentifiable."""
        i, has_row = search_sorted(self._rows, rows)
        j, has_column = search_sorted(self._columns, columns)
        is_known = has_row & has_column & ~self._estimate.flexes.is_unidentifiable(i, j)
        return np.where(is_known, function(i, j), np.nan)


def _merge_observed(X: Array, observations: Observations) -> Any:
    """Write the observed entries over X, and return it in the form of the input."""
    X[observations.rows, observations.columns] = observations.values
    return io.to_frame(X, observations)
