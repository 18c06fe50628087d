"""The dense Hessian and Jacobian of a small problem, and the Hessian's modes."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import eigh_tridiagonal, eigvalsh_tridiagonal, lapack

from ... import checks
from ..._core.linalg import compute_orthonormal_basis
from ...checks import Array
from ..objective import PairTerm
from ..problems import Problem
from ..stacked_terms import STACKABLE_TYPES


def hessian_matrix(problem: Problem, X: ArrayLike) -> Array:
    """Return ∇²f(X) as a dense matrix, symmetries included.

    Parameters
    ----------
    problem : Problem
        Any problem.
    X : array_like
        Any point.

    Returns
    -------
    ndarray
        The matrix that acts on ``W.ravel()``.

    Examples
    --------
    >>> mclib.hessian_matrix(mclib.PSD([[1, 0], [0, 0]], rank=1), [[1], [0]])
    array([[4., 0.],
           [0., 2.]])
    """
    X = problem.point(X)
    checks.check_memory("the dense Hessian", 5 * X.size**2, "use local_spectrum")
    basis = np.eye(X.size).reshape(-1, *X.shape)
    if type(problem).hessian is Problem.hessian and all(
        type(term) in STACKABLE_TYPES for term in problem.terms
    ):
        H = np.zeros((X.size, X.size))
        for term in problem.terms:
            if isinstance(term, PairTerm):
                H += _assemble_pair_hessian(term, X)
            else:  # One vectorised product gives all the columns.
                hessian = term.hessian(np.broadcast_to(X, basis.shape))
                H += hessian(basis).reshape(H.shape)
        return H
    hessian = problem.hessian(X)
    return np.array([hessian(W).ravel() for W in basis])


def _assemble_pair_hessian(term: PairTerm, X: Array) -> Array:
    """Return Jᵀ Diag(ℓ″) J + Σ ℓ′ ∇²q, weighted, from the sparse Jacobian J."""
    row_count, rank = X.shape
    observed = term.observed
    pairs = np.array([observed.rows, observed.columns + row_count - observed.shape[1]])
    prediction, *gradients = term.linearize(*X[pairs])
    J = sparse.csr_array(
        (
            np.hstack(gradients).ravel(),
            (rank * pairs.T[..., None] + np.arange(rank)).ravel(),
            2 * rank * np.arange(len(observed) + 1),
        ),
        shape=(len(observed), X.size),
    )
    scaled = J.copy()
    scaled.data *= term.loss.second_derivative(prediction, term.target).repeat(2 * rank)
    H = (J.T @ scaled).toarray()
    # A prediction is the same quadratic form on each column of its two rows. Its 2 × 2
    # Hessian consists of its gradients at the unit vectors.
    _, *pair_hessian = term.linearize(*np.eye(2)[..., None])
    summands = np.array(pair_hessian) * term.loss.derivative(prediction, term.target)
    flat_indices = row_count * pairs[:, None] + pairs
    S = np.bincount(flat_indices.ravel(), summands.ravel(), row_count**2)
    for column in range(rank):
        H[column::rank, column::rank] += S.reshape(row_count, row_count)
    return term.weight * H


def compute_jacobian(problem: Problem, X: ArrayLike) -> Array:
    """Return the dense Jacobian J of the data term's predictions q(X, X).

    The Gauss-Newton part of that term's Hessian is weight Jᵀ Diag(ℓ″) J.

    Parameters
    ----------
    problem : Problem
        A problem whose data is a `Term`.
    X : array_like
        Any point.

    Returns
    -------
    ndarray
        J, which has a row for each observed entry and acts on ``W.ravel()``.

    Examples
    --------
    >>> mclib.compute_jacobian(mclib.Rectangular([[1, 2]], rank=1), [[3], [4], [5]])
    array([[4., 3., 0.],
           [5., 0., 3.]])
    """
    X = problem.point(X)
    float_count = X.size * (2 * problem.entry_count + X.size)
    checks.check_memory("the dense Jacobian", float_count, "use problem.data.q")
    basis = np.eye(X.size).reshape(-1, *X.shape)
    return np.column_stack([2 * np.ravel(problem.data.q(X, W)) for W in basis])


def hessian_modes(problem: Problem, X: ArrayLike) -> tuple[Array, Array]:
    """Compute the Hessian's eigenvalues and eigenvectors modulo the symmetries.

    Parameters
    ----------
    problem : Problem
        Any problem.
    X : array_like
        Any point.

    Returns
    -------
    values : ndarray
        The eigenvalues, ascending.
    modes : ndarray
        Their unit eigenvectors, each shaped like X.

    Examples
    --------
    >>> mclib.hessian_modes(mclib.PSD([[1, 0], [0, 0]], rank=1), [[1], [0]])[0]
    array([2., 4.])
    """
    X = problem.point(X)
    H, mode_count = _build_deflated_hessian(problem, X)
    values, vectors = np.linalg.eigh(H)
    return values[:mode_count], vectors.T[:mode_count].reshape(-1, *X.shape)


def compute_dense_extremes(problem: Problem, X: Array) -> tuple[float, float, Array]:
    """Return λ_min, λ_max and the eigenvector of λ_min, modulo the symmetries.

    One Householder tridiagonalisation serves both ends. With only one eigenvector, this
    takes a third of the time of a full eigendecomposition.
    """
    H, mode_count = _build_deflated_hessian(problem, X)
    work_size, _ = lapack.dsytrd_lwork(len(H), lower=True)
    reflectors, diagonal, off_diagonal, tau, _ = lapack.dsytrd(
        H, lower=True, lwork=int(work_size)
    )
    (lambda_min,), mode = eigh_tridiagonal(
        diagonal, off_diagonal, select="i", select_range=(0, 0)
    )
    (lambda_max,) = eigvalsh_tridiagonal(
        diagonal, off_diagonal, select="i", select_range=(mode_count - 1,) * 2
    )
    if len(H) > 1:  # The reflectors act on all coordinates but the first.
        mode[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], tau, mode[1:], 1)[0]
    return float(lambda_min), float(lambda_max), mode.reshape(X.shape)


def _build_deflated_hessian(problem: Problem, X: Array) -> tuple[Array, int]:
    """Return the Hessian, its symmetries deflated, and the number of other modes."""
    H = hessian_matrix(problem, X)
    Q = compute_orthonormal_basis(problem.symmetries(X), X.size)
    # Deflation moves the symmetries above the spectrum, which the ∞-norm bounds.
    shift = 2 * np.linalg.norm(H, np.inf) or 1.0
    H -= (H @ Q).dot(Q.T)
    H -= Q.dot(Q.T @ H - shift * Q.T)
    return H, X.size - Q.shape[1]
