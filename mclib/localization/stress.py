"""Minimisation of the weighted stress ½ Σ w (‖xᵢ − xⱼ‖ − d)², with anchors fixed.

The method is preconditioned L-BFGS (Nocedal and Wright, Numerical Optimization,
chapter 7). The Jacobi preconditioner suffices for a compact network. An elongated or
nearly flat one is ill-conditioned, and gets a sparse LU of the Gauss-Newton matrix.
"""

from collections import deque

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from .._core.linalg import Operator
from ..checks import Array
from ..geometry import rigidity_matrix
from .network import Network
from .settings import (
    LBFGS_MEMORY,
    MAX_FACTORIZATION_COST,
    MAX_ITER,
    MAX_ROUNDS,
    RIDGE,
    ROUGH_TOL,
)


def minimize_stress(
    network: Network,
    X: Array,
    weights: Array | int = 1,
    tol: float = ROUGH_TOL,
    direct: bool = False,
) -> Array:
    """Return a local minimiser near X. `weights` multiply the ranges' precisions.

    The Gauss-Newton matrix is factorised if that is cheap, and either `direct` is true
    or `MAX_ITER` Jacobi-preconditioned steps did not converge.
    """
    weights = weights / network.scales**2
    for _ in range(MAX_ROUNDS):
        solve = None
        if direct and network.factorization_cost < MAX_FACTORIZATION_COST:
            damping = ROUGH_TOL * np.std(weights * network.compute_residuals(X))
            solve = factorize(
                build_normal_matrix(build_jacobian(network, X), weights, damping)
            )
        X, converged = run_lbfgs(network, X, weights, tol, solve)
        if converged:
            break
        direct = True
    return X


def run_lbfgs(
    network: Network,
    X: Array,
    weights: Array,
    tol: float = ROUGH_TOL,
    solve: Operator | None = None,
) -> tuple[Array, bool]:
    """Minimise the stress, with the preconditioner `solve` or Jacobi's.

    Also return whether the predicted decrease fell below `tol` times the value.
    """
    # The gradient is Ω X, where Ω is the Laplacian of the edge weights w (1 − d / ℓ).
    upper = sparse.coo_array(
        (np.empty(len(weights)), network.edges), (network.n, network.n)
    )
    lower = upper.T  # Shares its data with `upper`.
    ones = np.ones((network.n, 1))
    diagonal = network.sum_incident(weights)[:, None] / network.dim + ROUGH_TOL

    def evaluate(X: Array) -> tuple[float, Array]:
        lengths = network.compute_lengths(X)
        residuals = lengths - network.ranges
        weighted_residuals = weights * residuals
        lengths += RIDGE
        np.divide(weighted_residuals, lengths, upper.data)
        columns = np.hstack([ones, X])
        sums = upper @ columns + lower @ columns
        gradient = sums[:, :1] * X - sums[:, 1:]
        gradient[network.is_anchor] = 0
        return weighted_residuals @ residuals / 2, gradient

    history: deque = deque(maxlen=LBFGS_MEMORY)
    value, gradient = evaluate(X)
    for _ in range(MAX_ROUNDS if solve else MAX_ITER):
        step, alphas = -gradient, []  # The two-loop recursion.
        for s, y, curvature in reversed(history):
            alphas.append(np.vdot(s, step) / curvature)
            step -= alphas[-1] * y
        step = solve(step) if solve else step / diagonal
        for s, y, curvature in history:
            step += (alphas.pop() - np.vdot(y, step) / curvature) * s
        # The backtracking line search.
        while -np.vdot(gradient, step) > tol * value + X.size * RIDGE**2:
            new_value, new_gradient = evaluate(X + step)
            if new_value < value:
                break
            step /= 4
        else:
            return X, True
        y = new_gradient - gradient
        if (curvature := np.vdot(step, y)) > 0:
            history.append((step, y, curvature))
        X, value, gradient = X + step, new_value, new_gradient
    return X, False


def build_jacobian(network: Network, X: Array) -> sparse.csr_array:
    """Return the Jacobian U of the lengths in X.ravel(), zero for the anchors."""
    U = rigidity_matrix(X, *network.edges)
    U.data /= network.compute_lengths(X).repeat(2 * network.dim) + RIDGE
    U.data *= ~network.is_anchor[U.indices // network.dim]
    return U


def build_normal_matrix(
    U: sparse.sparray, weights: Array, ridge: float
) -> sparse.sparray:
    """Return the regularised Gauss-Newton matrix Uᵀ Diag(weights) U + ridge I."""
    return U.T * weights @ U + (ridge + RIDGE) * sparse.eye_array(U.shape[1])


def factorize(H: sparse.sparray) -> Operator:
    """Return a solver for the sparse positive definite matrix H."""
    factors = splu(H.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    return lambda V: factors.solve(V.reshape(H.shape[0], -1)).reshape(V.shape)
