"""How often `complete` has a large error in a row that `undetermined` omits.

The tables are synthetic, with sparse rows, series that stop, weakly linked blocks,
heavy-tailed noise and unequal scales.
"""

from collections.abc import Iterator

import numpy as np

import mclib
from mclib.checks import Array

from .intervals import mask_truncated
from .timing import Row

CASE_COUNT = 500
FIRST_SEED = 10_000  # the design used lower seeds
ONE_SIGMA_LEVEL = (
    0.683  # the level of an interval that reaches one standard error each way
)
MAX_STANDARD_ERRORS = 10


def make_table(seed: int) -> tuple[Array, Array]:
    """Return a noisy table of a difficult kind: complete, and with entries missing."""
    rng = np.random.default_rng(seed)
    m = int(rng.integers(30, 100))
    n = int(rng.integers(10, 40))
    r = rng.integers(1, 5)
    A = rng.normal(size=(m, r)) * np.geomspace(1, rng.uniform(0.2, 1), r)
    noise = 10 ** rng.uniform(-3, -0.3) * rng.standard_t(rng.choice([4, 100]), (m, n))
    X = A @ rng.normal(size=(r, n)) + noise
    if rng.choice([True, False]):
        X = (X + 3 * rng.normal(size=n)) * np.exp(rng.normal(size=n))

    kind = rng.choice(["uniform", "sparse rows", "stopping", "blocks"])
    observed = rng.random((m, n)) < rng.uniform(0.4, 0.9)
    if kind == "sparse rows":
        observed &= rng.random((m, n)) < rng.uniform(0.05, 2, (m, 1))
    if kind == "stopping":
        observed &= ~mask_truncated(rng, m, n)
    if kind == "blocks":
        own = (np.arange(m)[:, None] < m * rng.uniform(0.3, 0.5)) == (
            np.arange(n) < n / 2
        )
        links = rng.random((m, n)) < rng.uniform(1, 4) * 2 * r**2 / (m * n)
        observed = np.where(own, observed | (rng.random((m, n)) < 1 / 2), links)
    return X, np.where(observed, X, np.nan)


def measure_worst_row(X: Array, Y: Array) -> tuple[float, float]:
    """Return the largest r.m.s. error of an unlisted row, in standard errors.

    Listing everything would make that zero, so also return the fraction of the missing
    entries that are in no listed row or column.
    """
    fit = mclib.complete(Y)
    low, high = fit.interval(ONE_SIGMA_LEVEL)
    filled = fit.filled()
    counted = np.isnan(Y) & np.isfinite(filled)
    listed = fit.undetermined
    counted[listed.label[listed.axis == "row"].to_numpy(int)] = False
    counted[:, listed.label[listed.axis == "column"].to_numpy(int)] = False
    standard_errors = np.maximum(high - filled, filled - low)[counted]
    squares = np.zeros(X.shape)
    with np.errstate(divide="ignore"):
        squares[counted] = ((filled - X)[counted] / standard_errors) ** 2
    mean_squares = squares.sum(axis=1) / np.maximum(counted.sum(axis=1), 1)
    return np.sqrt(mean_squares.max()), counted.sum() / np.isnan(Y).sum()


def generate_rows() -> Iterator[Row]:
    errors, unlisted_fractions = np.transpose(
        [measure_worst_row(*make_table(FIRST_SEED + k)) for k in range(CASE_COUNT)]
    )
    work = (
        f"{CASE_COUNT} synthetic tables: fits with an unlisted row"
        f" {MAX_STANDARD_ERRORS} standard errors off"
    )
    result = (
        f"{np.mean(errors > MAX_STANDARD_ERRORS):.1%};"
        f" {unlisted_fractions.mean():.0%} of the missing entries are unlisted"
    )
    yield Row(work, result, "", "under 1%")
