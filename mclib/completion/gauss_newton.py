"""The Gauss-Newton method with variable projection, and its Jacobian.

ALS moves one row at a time, so it is slow where many rows must move together, as a
weakly connected block must. Gauss-Newton moves them all.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from .._core.linalg import compute_gram_blocks
from .._core.observations import Observations
from ..checks import Array
from .tuning import ROUNDOFF, TUNING

MAX_ITERATIONS = 3000  # of LSQR, for a precise solution
SAFETY_FACTOR = 100  # by which a quantity must exceed its round-off error


class Iterate(NamedTuple):
    """The matrix A Bᵀ, and its residuals on the observed entries."""

    A: Array  # m × k
    B: Array  # n × k
    residuals: Array
    error: float  # their r.m.s.


def build_iterate(observations: Observations, A: Array, B: Array) -> Iterate:
    """Return A Bᵀ with its residuals."""
    residuals = observations.values - observations.sample(A, B)
    return Iterate(A, B, residuals, np.linalg.norm(residuals) / len(residuals) ** 0.5)


def build_whiteners(mask: Array, B: Array) -> Array:
    """Return a block W for each row, with W Wᵀ the pseudoinverse of its Gram matrix."""
    values, vectors = np.linalg.eigh(compute_gram_blocks(mask, B.T).T)
    values[values < ROUNDOFF * (1 + values[:, -1:])] = np.inf
    return vectors / np.sqrt(values)[:, None]


def solve_rows(mask: Array, B: Array, Y: Array) -> Array:
    """Return the A of least norm whose A Bᵀ is nearest to Y on `mask`."""
    W = build_whiteners(mask, B)
    return np.matvec(W, np.vecmat(Y @ B, W))


class Jacobian(NamedTuple):
    """The map from a change in the factors, a stacked on b, to a Bᵀ + A bᵀ on Ω."""

    observations: Observations
    A: Array
    B: Array

    def apply(self, change: Array) -> Array:
        observations, A, B = self
        a, b = np.split(change, [len(A)])
        return observations.sample(np.hstack([a, A]), np.hstack([B, b]))

    def solve(
        self, target: Array, tol: float, max_iterations: int = MAX_ITERATIONS
    ) -> Array:
        """Return the change whose image is nearest to `target`, by LSQR.

        The block preconditioner makes it insensitive to rows with few entries.
        """
        observations, A, B = self
        mask = observations.indicator
        W = np.vstack([build_whiteners(mask, B), build_whiteners(mask.T, A)])

        def unwhiten(z: Array) -> Array:
            return np.matvec(W, z.reshape(len(W), -1))

        operator = LinearOperator(
            (len(target), A.size + B.size),
            lambda z: self.apply(unwhiten(z)),
            lambda w: np.vecmat(
                np.vstack(observations.multiply_factors(w, A, B)), W
            ).ravel(),
            dtype=float,
        )
        with np.errstate(divide="ignore"):  # in LSQR's statistics, after one step
            solution = lsqr(
                operator, target, 0, tol / SAFETY_FACTOR, tol, np.inf, max_iterations
            )
        return unwhiten(solution[0])


def run_gauss_newton(observations: Observations, A: Array, tol: float) -> Iterate:
    """Return the best iterate reached from the span of A, for entries of unit size."""
    best = current = _fit_columns(observations, A)
    failure_count = 0  # the first step along a curved valley often raises the error
    while failure_count < TUNING.max_failure_count and best.error > tol:
        V = np.linalg.qr(current.B).Q
        change = Jacobian(observations, current.A, V).solve(
            current.residuals, 1 / TUNING.max_condition, TUNING.max_iterations
        )
        # Refitting both factors returns the iterate to the floor of the valley.
        V = np.linalg.qr(current.B + change[len(A) :]).Q
        A = solve_rows(observations.indicator, V, observations.zero_filled)
        current = _fit_columns(observations, A)
        # The error can also vanish as the unobserved entries diverge.
        is_bounded = np.mean(current.B**2) < TUNING.max_condition * len(A)
        failure_count += 1
        if is_bounded and current.error < TUNING.slow_rate * best.error:
            best, failure_count = current, 0
    return best


def _fit_columns(observations: Observations, A: Array) -> Iterate:
    """Return an orthonormal basis of A, with its least-squares B."""
    U = np.linalg.qr(A).Q
    B = solve_rows(observations.indicator.T, U, observations.zero_filled.T)
    return build_iterate(observations, U, B)
