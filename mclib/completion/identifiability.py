"""The randomized test of local completability (Singer and Cucuringu, 2010).

A flex is a change in the factors that changes no observed entry, to first order. An
entry is unidentifiable if some flex changes it, and then a random flex almost surely
does. To draw one, project a random change onto the null space of the Jacobian.

An observed entry is redundant if the others could contradict it. Then a random vector
is non-zero there, once projected off the range of the Jacobian.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._core.linalg import compute_gram_blocks, invert_blocks_inplace, make_rng
from .._core.observations import Observations, select_entries
from ..checks import Array
from .gauss_newton import SAFETY_FACTOR, Jacobian, solve_rows
from .tuning import ROUNDOFF, SINGLE_ROUNDOFF, TUNING
from .variational import compute_entries

FLEX_COUNT = 2  # lest one leave an unidentifiable entry nearly unchanged by chance
SAMPLE_ROW_COUNT = 30  # random rows that choose the main block


class Flexes(NamedTuple):
    """Random flexes, of which number t changes entry (i, j) by F[t, i] · G[t, j]."""

    F: Array
    G: Array

    def is_unidentifiable(self, i: Array, j: Array) -> Array:
        """Return whether some flex changes each entry (i, j)."""
        changed = np.zeros(np.broadcast(i, j).shape, bool)
        for F, G in zip(*self, strict=True):
            changed |= np.abs(compute_entries(F, G, i, j)) > TUNING.flex_tol
        return changed

    def find_main_block(self) -> tuple[Array, Array]:
        """Return masks of the rows and the columns of a large identifiable block."""
        rng = make_rng()
        sample = rng.permutation(self.F.shape[1])[:SAMPLE_ROW_COUNT, None]
        is_fixed = ~self.is_unidentifiable(sample, np.arange(self.G.shape[1]))
        widest = is_fixed[is_fixed.sum(axis=1).argmax()]
        is_in_block = 2 * is_fixed[:, widest].sum(axis=1) >= widest.sum()
        columns = is_fixed[is_in_block].all(axis=0)
        # A row is fixed in all those columns if it is fixed in a random mixture.
        mixture = rng.normal(size=len(columns)) * columns / len(columns) ** 0.5
        changes = np.matvec(self.F, mixture @ self.G)
        return (np.abs(changes) <= TUNING.flex_tol).all(axis=0), columns


def build_no_flexes(shape: tuple[int, int]) -> Flexes:
    """Return the flexes of a table whose entries are all identifiable."""
    return Flexes(*(np.zeros((0, size, 1)) for size in shape))


def find_offset_flexes(observations: Observations) -> Flexes:
    """Return the shifts of connected components, a noisy fit's only flexes."""
    m, n = observations.shape
    labels = _label_components(observations.rows, m + observations.columns, m + n)
    if not labels.any():
        return build_no_flexes((m, n))
    shifts = make_rng().normal(size=(FLEX_COUNT, m + n))[:, labels]
    ones = np.ones_like(shifts)
    return Flexes(np.dstack([shifts, ones])[:, :m], np.dstack([ones, -shifts])[:, m:])


def analyze_jacobian(
    observations: Observations, A: Array, B: Array
) -> tuple[Flexes, Array]:
    """Return the flexes and the redundant entries, for orthogonal unit-size factors."""
    rng = make_rng()
    m, rank = A.shape
    jacobian = Jacobian(observations, A, B)
    target = rng.normal(size=len(observations))
    change = jacobian.solve(target, SAFETY_FACTOR * ROUNDOFF)
    stress = np.abs(target - jacobian.apply(change))
    is_redundant = stress**2 > TUNING.flex_tol  # far from zero, to err on the safe side
    # Entries that join blocks without redundancy may allow several isolated solutions,
    # so they are ignored. At rank 1, or outside the core, the solution is unique.
    if rank > 1:
        is_core = _find_core(
            observations.indicator, np.ones((len(change), 1), bool), rank + 1
        )
        is_link = is_core[observations.rows] & is_core[m + observations.columns]
        is_link &= stress < SINGLE_ROUNDOFF
        jacobian = Jacobian(select_entries(observations, ~is_link), A, B)
    changes = rng.normal(size=(FLEX_COUNT, *change.shape))
    F, G = map(
        np.array,
        zip(*(_project_flex(jacobian, change) for change in changes), strict=True),
    )
    # Those that only change the basis of the factors are dropped.
    is_kept = (
        np.abs(np.matvec(F, rng.normal(size=len(B)) @ G)).max(axis=1) > TUNING.flex_tol
    )
    return Flexes(F[is_kept], G[is_kept]), is_redundant


def _project_flex(jacobian: Jacobian, change: Array) -> tuple[Array, Array]:
    """Return the change F Gᵀ in the table, once `change` is projected to a flex."""
    observations, A, B = jacobian
    change -= jacobian.solve(jacobian.apply(change), ROUNDOFF / SAFETY_FACTOR)
    a, b = np.split(change, [len(A)])
    # A row and a column that can each move alone change their common entry to
    # second order, which is all that shows if both are zero.
    mask, Y = observations.indicator, observations.scatter(observations.sample(a, B))
    lone_a, lone_b = a - solve_rows(mask, B, Y), b + solve_rows(mask.T, A, Y.T)
    return np.hstack([a, A, lone_a]), np.hstack([B, b, lone_b])


def certify_completability(observations: Observations, A: Array, B: Array) -> bool:
    """Return whether Ω provably determines these orthogonal factors of unit size.

    For speed alone. Deal the rows and columns into c classes, and let each one's factor
    be the unit vector of its class. Entry (i, j) then involves two parameters: that of
    row i for j's class, and that of column j for i's class. So the Jacobian splits into
    c² graphs, and has full rank if each is connected. Full rank at one point is full
    rank at almost every point. With c = rank + 1 the entries are also redundant.
    """
    mask = observations.sparse(np.ones(len(observations), np.float32))
    if not (_is_well_conditioned(mask, B) and _is_well_conditioned(mask.T, A)):
        return False
    size, c = sum(observations.shape), A.shape[1] + 1
    i, j = observations.rows, len(A) + observations.columns
    classes = np.arange(size) % c
    # Parameter number `index × c + class` is a vertex, and each entry an edge.
    u, v = i * c + classes[j], j * c + classes[i]
    members = np.eye(c, dtype=bool)[classes]
    while True:
        is_core = _find_core(mask, members, 1)
        is_edge = is_core[i] & is_core[j]
        labels = _label_components(u[is_edge], v[is_edge], size * c).reshape(size, c)
        # Only one component of a graph can have most of its vertices.
        in_largest = np.bincount(labels.flat)[labels] > size / c / 2 + 1
        members &= in_largest.all(axis=1, keepdims=True)
        if in_largest[is_core].all():
            # A row with `rank` entries in fixed columns is fixed too, and conversely.
            return _count_neighbors(mask, is_core[:, None]).min() >= c - 1


def _is_well_conditioned(mask: Array, B: Array) -> bool:
    """Return whether no column holds a component alone, and every row is well posed."""
    G = compute_gram_blocks(mask, np.float32(B.T))
    with np.errstate(all="ignore"):
        conditions = (1 + np.trace(G)) * np.trace(invert_blocks_inplace(G)) / len(G)
    is_spread = np.vecdot(B, B).max() <= TUNING.max_leverage * len(B)
    return is_spread and conditions.max() < TUNING.max_condition


def _find_core(mask: Array, members: Array, min_degree: int) -> Array:
    """Return the mask of the rows, then columns, that remain after peeling by degree.

    `members` has a Boolean column for each class, and is overwritten. Those that remain
    have `min_degree` remaining neighbours in every class.
    """
    while True:
        is_sparse = _count_neighbors(mask, members).min(axis=1) < min_degree
        if not members[is_sparse].any():
            return members.any(axis=1)
        members[is_sparse] = False


def _count_neighbors(mask: Array, members: Array) -> Array:
    """Return each row's, then each column's, number of neighbours in each class."""
    m = mask.shape[0]
    return np.vstack([mask @ members[m:], mask.T @ members[:m]])


def _label_components(u: Array, v: Array, vertex_count: int) -> Array:
    """Return each vertex's connected component, in the graph with the edges (u, v)."""
    graph = sparse.coo_array(
        (np.ones(len(u)), np.int32([u, v])), (vertex_count, vertex_count)
    )
    return connected_components(graph, directed=False)[1]
