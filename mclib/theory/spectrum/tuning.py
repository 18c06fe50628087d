"""The regulariser's scale c that minimises the condition number."""

from functools import cache

import numpy as np
lazy from scipy.optimize import bracket, minimize_scalar

from ..instances import Instance
from ..problems import Factored, c_star
from .local import local_spectrum

LOG_C_TOL = 1e-3


def best_c(instance: Instance) -> float:
    """Find the c that minimises the Hessian's condition number.

    That c gives gradient descent on `Rectangular` its best rate, at the optimal step
    size. The search is Brent's method on log c, starting at `c_star`, with the
    regulariser's weight fixed.

    Parameters
    ----------
    instance : Instance
        A rectangular instance with a nonsingular Hessian.

    Returns
    -------
    float
        The c to pass to ``instance.with_c``.

    Examples
    --------
    >>> instance = mclib.random_rectangular(40, 30, rank=2, p=0.3, seed=0)
    >>> print(f"{mclib.best_c(instance) / instance.problem.c:.1f}")
    0.6
    """
    problem = Factored.required(instance.problem)
    if not problem.weight:
        raise ValueError("instance must have a regulariser to tune c; got weight=0")
    default_c = c_star(problem.observed, problem.rank)

    @cache
    def compute_objective(log_ratio: float) -> float:
        """Return −1/κ, which stays finite where the Hessian is singular."""
        scaled = instance.with_c(default_c * np.exp(log_ratio), problem.weight)
        return -1 / local_spectrum(scaled.problem, scaled.solution).condition

    if compute_objective(0.0) == 0:
        raise ValueError("the Hessian is singular, so no c gives a linear rate")
    left, _, right, *_ = bracket(compute_objective, 0.0, -0.5, grow_limit=3)
    bounds = sorted([left, right])
    best = minimize_scalar(
        compute_objective, bounds=bounds, options={"xatol": LOG_C_TOL}
    )
    return float(default_c * np.exp(best.x))
