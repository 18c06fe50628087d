"""Noisy tables whose truth is known, and the errors of their imputations."""

import numpy as np

import mclib

SEEDS = range(20)
SHAPES = (120, 24, 3), (300, 12, 2), (24, 150, 2)  # rows, columns and rank


def generate_cases(shapes=SHAPES):
    """Yield a generator for each seed, with one of the shapes in turn."""
    for seed in SEEDS:
        yield np.random.default_rng(seed), *shapes[seed % len(shapes)]


def mask_entries(rng, table, fraction):
    """Return `table` with that fraction of entries missing, but no empty row."""
    missing = rng.random(table.shape) < fraction
    missing[missing.all(axis=1), 0] = False
    return np.where(missing, np.nan, table)


def make_low_rank(rng, m, n, r, noise=0.1, missing_fraction=0.25):
    M = rng.normal(size=(m, r)) @ rng.normal(size=(r, n))
    return M, mask_entries(rng, M + noise * rng.normal(size=M.shape), missing_fraction)


def compute_error(filled, M, Y):
    """Return the r.m.s. error where Y is missing, which is NaN if any value is."""
    return np.sqrt(np.mean((filled - M)[np.isnan(Y)] ** 2))


def compute_fit_error(M, Y):
    return compute_error(mclib.complete(Y).filled(), M, Y)


def compute_error_over_means(fit, M, Y):
    return compute_error(fit.filled(), M, Y) / compute_error(
        np.nanmean(Y, axis=0), M, Y
    )


def fit_least_squares(Y, B):
    """Return the least-squares fit at the rank of B, by alternating from that B."""
    W, Z = np.isfinite(Y) * 1.0, np.nan_to_num(Y)

    def solve_rows(W, Z, B):
        G = np.einsum("ij,jk,jl->ikl", W, B, B, optimize=True)
        return np.linalg.solve(G, (Z @ B)[..., None])[..., 0]

    for _ in range(10):
        A = solve_rows(W, Z, B)
        B = solve_rows(W.T, Z.T, A)
    return A @ B.T
