"""The Hessian's spectrum at a critical point, and gradient descent's local rate."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ... import checks
from ...checks import Array
from ..problems import Problem
from .dense import compute_dense_extremes
from .extremes import (
    build_semidefinite_part,
    compute_extreme_eigenvalues,
    get_zero_rtol,
)

MAX_STATIONARITY = 1e-6  # of a critical point
MAX_DENSE_UNKNOWN_COUNT = 500  # Up to this, the dense Hessian takes under 0.1 s.


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The extreme eigenvalues of a Hessian, as `local_spectrum` returns them.

    Attributes
    ----------
    lambda_min : float
        Exactly zero where it is numerically zero, and negative at a saddle.
    lambda_max : float
        The largest eigenvalue.
    slowest : ndarray
        The unit eigenvector of λ_min, shaped like X.

    Examples
    --------
    >>> spectrum = mclib.local_spectrum(mclib.PSD([[1, 0], [0, 0]], 1), [[1], [0]])
    >>> spectrum.condition, spectrum.rate(0.25)
    (2.0, 0.5)
    """

    lambda_min: float
    lambda_max: float
    slowest: Array = field(repr=False)

    @property
    def singular(self) -> bool:
        """Whether λ_min is numerically zero."""
        return self.lambda_min == 0

    @property
    def condition(self) -> float:
        """κ = λ_max/λ_min; infinite unless λ_min is positive."""
        return self.lambda_max / self.lambda_min if self.lambda_min > 0 else np.inf

    @property
    def best_step(self) -> float:
        """The step 2/(λ_min + λ_max), whose rate is (κ − 1)/(κ + 1)."""
        if self.singular:
            raise ValueError("no step converges linearly: the Hessian is singular")
        if self.lambda_min < 0:
            raise ValueError("no step converges linearly: λ_min is negative")
        return 2 / (self.lambda_min + self.lambda_max)

    def rate(self, eta: float) -> float:
        """Return gradient descent's rate ρ = max(|1 − η λ_min|, |1 − η λ_max|)."""
        eta = checks.check_positive("eta", eta)
        return max(abs(1 - eta * self.lambda_min), abs(1 - eta * self.lambda_max))


def local_spectrum(problem: Problem, X: ArrayLike, critical: bool = True) -> Spectrum:
    """Compute the Hessian's extreme eigenvalues modulo the symmetries.

    Above 500 unknowns it is matrix-free, and finds λ_min to a relative 10⁻³ or raises
    an error. An eigenvalue below 10⁻¹² of λ_max, or one that may be only the effect of
    an inexact X, is reported as zero.

    Parameters
    ----------
    problem : Problem
        Any problem.
    X : array_like
        A point whose stationarity is at most 10⁻⁶.
    critical : bool
        If false, any point is accepted, such as an iterate that has not converged.

    Returns
    -------
    Spectrum
        λ_min, λ_max and the eigenvector of λ_min.

    References
    ----------
    Vu and Raich (2023). On the asymptotic linear convergence of gradient descent for
    non-symmetric matrix completion.

    Examples
    --------
    >>> mclib.local_spectrum(mclib.PSD([[1, 0], [0, 0]], rank=1), [[1], [0]])
    Spectrum(lambda_min=2.0, lambda_max=4.0)
    """
    X = problem.point(X)
    if critical:
        check_critical(
            problem, X, "iterate further, or pass critical=False for an estimate"
        )
    if X.size > MAX_DENSE_UNKNOWN_COUNT:
        lambda_min, lambda_max, slowest = compute_extreme_eigenvalues(problem, X)
    else:
        lambda_min, lambda_max, slowest = compute_dense_extremes(problem, X)
    spectral_norm = max(lambda_max, -lambda_min)
    is_round_off = abs(lambda_min) <= get_zero_rtol(problem) * spectral_norm
    if is_round_off or (
        critical and _is_unresolved(problem, X, slowest, spectral_norm)
    ):
        lambda_min = 0.0
    return Spectrum(lambda_min, lambda_max, slowest)


def check_critical(problem: Problem, X: Array, advice: str) -> None:
    """Raise ValueError unless X is a critical point."""
    stationarity = problem.stationarity(X)
    if stationarity > MAX_STATIONARITY:
        raise ValueError(
            f"X is not a critical point (its stationarity is {stationarity:.1e}, above"
            f" {MAX_STATIONARITY}); {advice}"
        )


def _is_unresolved(
    problem: Problem, X: Array, mode: Array, spectral_norm: float
) -> bool:
    """Return whether a mode's curvature λ may be due only to the error in X.

    Two conditions must hold. λ differs from its Gauss-Newton part by over λ/10. And the
    remaining Newton step, of length ‖∇f‖/λ, could change the Hessian by λ/10, taking
    ‖∇²f‖/‖X‖ as the Hessian's Lipschitz constant.
    """
    curvature = float(np.vdot(mode, problem.hessian(X)(mode)))
    gauss_newton_curvature = float(
        np.vdot(mode, build_semidefinite_part(problem, X)(mode))
    )
    threshold = spectral_norm * np.linalg.norm(problem.gradient(X))
    is_from_residual = abs(curvature - gauss_newton_curvature) > abs(curvature) / 10
    return bool(is_from_residual and curvature**2 * np.linalg.norm(X) / 10 < threshold)
