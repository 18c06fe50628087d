"""Rates fitted to a run, and the optimal parameters for a given spectrum."""

import numpy as np
from numpy.typing import ArrayLike

from . import checks


def fitted_rate(
    errors: ArrayLike, k: ArrayLike | None = None, tail: float = 0.5
) -> float:
    """Fit the line log(error) = a + k log ρ by least squares, and return ρ.

    Parameters
    ----------
    errors : array_like
        Positive errors.
    k : array_like, optional
        The step of each; by default 0, 1, 2, …
    tail : float
        The fraction of them, at the end, that is fitted.

    Returns
    -------
    float
        ρ.

    Examples
    --------
    >>> round(mclib.fitted_rate([9, 4, 2, 1]), 6)
    0.5
    """
    errors = np.asarray(errors, dtype=float)
    k = np.arange(errors.size) if k is None else np.asarray(k, dtype=float)
    if errors.ndim != 1 or k.shape != errors.shape or len(k) <= 1:
        raise ValueError(
            "errors and k must be vectors of two or more values each; got shapes"
            f" {errors.shape} and {k.shape}"
        )
    last = slice(-max(2, round(checks.check_positive("tail", tail) * len(k))), None)
    is_valid = np.isfinite(errors[last]) & (errors[last] > 0)
    if not is_valid.all():
        invalid = errors[last][~is_valid][0]
        raise ValueError(f"errors must be positive and finite; got {invalid}")
    steps, log_errors = k[last] - k[-1], np.log(errors[last])
    slope, _ = np.polyfit(steps, log_errors, 1)
    return float(np.exp(slope))


def heavy_ball_parameters(lambda_min: float, lambda_max: float) -> tuple[float, float]:
    """Return the optimal step size and momentum for Polyak's heavy ball.

    Parameters
    ----------
    lambda_min, lambda_max : float
        The Hessian's extreme eigenvalues.

    Returns
    -------
    eta, beta : float
        With these its rate is √beta = (√κ − 1)/(√κ + 1).

    Examples
    --------
    >>> mclib.rates.heavy_ball_parameters(1, 9)
    (0.25, 0.25)
    """
    sqrt_min, sqrt_max = _compute_square_roots(lambda_min, lambda_max)
    eta = 4 / (sqrt_max + sqrt_min) ** 2
    beta = ((sqrt_max - sqrt_min) / (sqrt_max + sqrt_min)) ** 2
    return eta, beta


def nesterov_parameters(lambda_min: float, lambda_max: float) -> tuple[float, float]:
    """Return the optimal step size and momentum for Nesterov's method.

    Parameters
    ----------
    lambda_min, lambda_max : float
        The Hessian's extreme eigenvalues.

    Returns
    -------
    eta, beta : float
        With these its rate is 1 − 2/√(3κ + 1).

    Examples
    --------
    >>> mclib.rates.nesterov_parameters(1, 5)  # doctest: +ELLIPSIS
    (0.25..., 0.33...)
    """
    sqrt_min, sqrt_max = _compute_square_roots(lambda_min, lambda_max)
    root = (3 * sqrt_max**2 + sqrt_min**2) ** 0.5
    return 4 / root**2, (root - 2 * sqrt_min) / (root + 2 * sqrt_min)


def best_relaxation(rho: float) -> float:
    """Return Young's optimal relaxation factor for alternating least squares.

    Parameters
    ----------
    rho : float
        The rate of ALS with omega = 1.

    Returns
    -------
    float
        omega. With it the rate is omega − 1.

    References
    ----------
    Oseledets, Rakhuba and Uschmajew (2022). Local convergence of alternating low-rank
    optimization methods with overrelaxation.

    Examples
    --------
    >>> round(mclib.rates.best_relaxation(0.64), 6)
    1.25
    """
    rho = checks.check_positive("rho", rho, below=1, or_zero=True)
    return 2 / (1 + (1 - rho) ** 0.5)


def _compute_square_roots(lambda_min: float, lambda_max: float) -> tuple[float, float]:
    lambda_min = checks.check_positive("lambda_min", lambda_min)
    lambda_max = checks.check_positive("lambda_max", lambda_max)
    if lambda_min > lambda_max:
        raise ValueError(
            f"lambda_min = {lambda_min} is above lambda_max = {lambda_max}"
        )
    return lambda_min**0.5, lambda_max**0.5
