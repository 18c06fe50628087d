"""Noisy tables whose blocks are connected by few entries.

The variational posterior takes the rows and columns as independent, so it misses a
block that can move as a whole. Multistart finds the best alignment of the blocks, and
its rivals, such as a reflection. The identifiability test finds the entries that the
links leave free.
"""

import numpy as np
from scipy.special import pdtr

from .._core.linalg import make_rng
from .._core.observations import Observations
from .factor_analysis import Model, StandardizedData, compute_free_energy
from .identifiability import Flexes, analyze_jacobian
from .rank_selection import fit_components, fit_model
from .tuning import TUNING


def has_blocks(data: StandardizedData) -> bool:
    """Return whether many pairs of columns are co-observed far less than by chance."""
    m, n = data.W.shape
    columns = make_rng().permutation(n)[: TUNING.max_dense_column_count]
    mask = data.W[:, columns]
    counts = mask.T @ mask @ np.eye(len(columns))
    expected = np.outer(counts.diagonal(), counts.diagonal()) / m
    # By chance, at most half of the required fraction is significant at this level.
    is_rare = pdtr(counts, expected) < TUNING.min_block_fraction / 2
    return np.mean(is_rare & (2 * counts < expected)) > TUNING.min_block_fraction


def run_multistart(data: StandardizedData, first: Model) -> list[Model]:
    """Return the best three local optima, and any that tie with those, best first."""
    m, n = data.W.shape
    baseline = fit_model(data, 0)[0]
    models = [first]
    for mixtures in make_rng().normal(size=(TUNING.restart_count, n, first.rank)):
        directions = np.linalg.qr(data.WZ @ mixtures)[0].T * m**0.5
        models.append(fit_components(data, baseline, directions))
    energies = np.array([compute_free_energy(data, model) for model in models])
    limit = np.sort(energies)[2] + TUNING.decisive_log_odds
    return [models[k] for k in np.argsort(energies) if energies[k] < limit]


def find_generic_flexes(observations: Observations, model: Model) -> Flexes:
    """Return the flexes of random factors as wide as the model's, offsets included."""
    rng = make_rng()
    A, B = (rng.normal(size=factor.shape) for factor in model.factors)
    return analyze_jacobian(observations, A, B)[0]
