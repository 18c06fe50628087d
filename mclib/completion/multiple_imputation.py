"""Proper multiple imputation: draws that include the parameters' uncertainty.

For a narrow table this is EM with the Bayesian bootstrap. The full covariance is
refitted under random row weights, and each row's missing entries are drawn jointly
from their conditional distribution. Otherwise both factors are drawn from their
variational posteriors, and noise is added.
"""

import numpy as np

from ..checks import Array
from .kernel_prior import fit_gaussian
from .noisy import NoisyEstimate
from .tuning import TUNING


def sample_table(estimate: NoisyEstimate, rng: np.random.Generator) -> Array:
    """Return one draw of all entries, of which only the missing ones are meaningful."""
    m, n = estimate.data.W.shape
    model = estimate.models[rng.integers(len(estimate.models))]

    def sample_normal(covariances: Array, count: int) -> Array:
        noise = rng.normal(size=(count, len(covariances)))
        return np.matvec(np.linalg.cholesky(covariances.T), noise)

    if estimate.is_narrow:
        Z = estimate.densify()
        weights = rng.dirichlet(np.ones(m))
        gaussian = fit_gaussian(Z, model, weights, 10 * TUNING.em_iterations)
        # Matheron's rule: an unconditional draw, corrected by a conditional mean.
        draws = sample_normal(gaussian.covariance, m)
        z = draws + gaussian.condition(Z - draws)[0]
    else:
        A, B = (mean.T + sample_normal(S, S.shape[2]) for mean, S in model[:2])
        z = rng.normal(A @ B.T, np.sqrt(model.noise_variance))
    return estimate.scaling.unstandardize(z, np.arange(m)[:, None], np.arange(n))
