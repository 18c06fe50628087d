"""Choosing the rank of the factor model by automatic relevance determination.

Start from the offsets alone, add a batch of components along the residual's leading
singular vectors, and prune those that variational EM shrinks to zero. Stop when a batch
hardly lowers the free energy, or when the residual is noise.
"""

import numpy as np
from scipy.linalg import block_diag
from tqdm import tqdm

from ..checks import Array
from ..decompositions import product_svd
from .factor_analysis import (
    Model,
    StandardizedData,
    compute_free_energy,
    initialize_offsets,
    run_em_step,
)
from .tuning import TUNING
from .variational import decompose_residual

WARMUP_ITERATIONS = 3  # in which new components are not pruned


def fit_model(data: StandardizedData, max_rank: int) -> tuple[Model, float]:
    """Return the model, of rank at most `max_rank`, and its free energy."""
    z = data.observations
    max_rank = min(max_rank, min(z.shape) - 1)
    model = run_em(data, initialize_offsets(*z.shape))
    energy = compute_free_energy(data, model)
    while model.rank < max_rank:
        precision = data.weights / model.noise_variance[z.columns]
        U, values, _ = decompose_residual(
            z, model.compute_residuals(z) * precision**0.5
        )
        dof_fraction = 1 - model.rank / min(z.shape)
        has_signal = values[0] * dof_fraction**0.5 > 1 + TUNING.signal_margin
        if model.rank and not has_signal:
            break
        count = min(max(TUNING.rank_step // 2, model.rank), max_rank - model.rank)
        trial = fit_components(data, model, U[:count])
        gain = energy - compute_free_energy(data, trial)
        has_grown = trial.rank > model.rank
        if gain > 0 or has_signal:  # spare components may not have collapsed yet
            model, energy = trial, energy - gain
        if gain < TUNING.min_batch_gain * len(z) or not has_grown:
            break
    return model, energy


def run_em(data: StandardizedData, model: Model) -> Model:
    """Iterate and prune, until the model converges or `max_iterations`."""
    # Many entries determine the model more precisely, and so repay a finer tolerance.
    size = len(data.weights) / TUNING.large_entry_count
    tol = TUNING.convergence_tol / np.clip(size**0.5, 1, 8)
    iterations = range(TUNING.max_iterations)
    for iteration in tqdm(iterations, "completing", delay=3, leave=False):
        previous = model
        model = run_em_step(data, model, TUNING.relaxation if iteration else 1)
        if iteration >= WARMUP_ITERATIONS:
            change = _measure_change(previous, model)
            model = _prune(data, model, use_gap=change < TUNING.convergence_tol)
            if change < tol and model.rank == previous.rank:
                return model._replace(converged=True)
    return model


def fit_components(data: StandardizedData, model: Model, directions: Array) -> Model:
    """Add components with these row means and uncertain loadings, and run EM."""
    variance = model.noise_variance
    rows = model.rows.prepend(directions, TUNING.prune_threshold**2)
    loadings = np.zeros((len(directions), len(variance)))
    columns = model.columns.prepend(loadings, variance.mean())
    # With very many entries, spare components would only overfit a lowered noise.
    size = len(data.weights) / (50 * TUNING.large_entry_count)
    factor = np.clip(size, TUNING.initial_noise_factor, 1)
    return run_em(data, Model(rows, columns, factor * variance))


def _measure_change(old: Model, new: Model) -> float:
    """Return the change in the noise, or in all predictions relative to their s.d."""
    (A, B), (new_A, new_B) = old.factors, new.factors
    variance = new.noise_variance + np.vecdot(B @ new.rows.covariance.mean(2), B)
    left = np.hstack([new_A - A, A])
    right = np.hstack([new_B, new_B - B]) / np.sqrt(variance)[:, None]
    mean_square = np.vdot(left.T @ left, right.T @ right) / (len(A) * len(B))
    noise_change = np.mean(np.log(new.noise_variance / old.noise_variance)) / 4
    return max(np.sqrt(abs(mean_square)), abs(noise_change))


def _prune(data: StandardizedData, model: Model, use_gap: bool) -> Model:
    """Drop collapsed components and, if `use_gap`, noise below a spectral gap."""
    m, n = data.W.shape
    A, B = (factor[:, :-2] for factor in model.factors)
    A -= A.mean(axis=0)
    U, values, _ = product_svd(
        A, B * np.sqrt(data.counts / model.noise_variance)[:, None]
    )
    values /= m + np.sqrt(m * n)  # the Marchenko-Pastur edge
    rank = np.count_nonzero(values > TUNING.prune_threshold)
    is_gap = values[:-1] > TUNING.spectral_gap_ratio * values[1:]
    is_gap &= values[:-1] > 1 - 2 * TUNING.signal_margin
    is_gap &= values[1:] < 1 + 2 * TUNING.signal_margin
    if use_gap and is_gap.any():
        rank = is_gap.argmax() + 1
    if rank == model.rank:
        return model
    U = U[:, :rank] * m**0.5
    rows = model.rows.transform(block_diag(np.linalg.lstsq(A, U)[0].T, 1, 1))
    columns = model.columns.transform(block_diag(U.T @ A / m, 1, 1))
    return Model(rows, columns, model.noise_variance)
