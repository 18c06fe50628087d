"""Many small problems of one shape, evaluated and iterated together."""

import math
from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._core.linalg import sum_squares
from ..checks import Array
from ..geometry import product_distance
from .instances import Instance
from .problems import Factored, Problem, compute_gradient_scale
from .stacked_terms import STACK_NDIM, StackedFunctionTerm, select_members, stack_terms

CHUNK_CELL_COUNT = 60_000  # Table cells stepped together, so that they stay in cache.

type StackStep = Callable[..., tuple[Array, ...]]


class Stack:
    """Problems or instances of one type and shape, stepped together.

    On small problems a step costs mostly interpreter overhead, which a stack shares.
    Each problem is a *member*. X gains a leading axis of members, and `run` returns
    one `Run` for each member.
    `gradient_descent`, `stochastic_gradient_descent`, `heavy_ball`, `nesterov` and
    `alternating_least_squares` accept a stack. Their initial point, `eta`, `beta` and
    `omega` are either shared or given for each member.

    Tables are stored dense, so a large sparse problem is faster on its own.

    Parameters
    ----------
    members : iterable of Problem, or of Instance
        Of type `Rectangular`, `Balanced`, `PSD` or `EDM`. Their data, c, weights and
        penalties may differ, but not their loss, which must be zero and stationary at a
        zero prediction and target. Repeat a member to try several initial points or
        step sizes.

    Attributes
    ----------
    shape : (int, int, int)
        The shape of X, with the number of members first.
    solution : ndarray or None
        The members' solutions, if they are instances.
    indices : ndarray
        Each member's index in the original stack. ``stack[indices]`` selects members
        by a slice, a list of indices or a Boolean mask.

    Examples
    --------
    >>> instance = mclib.random_rectangular(20, 30, rank=2, p=0.75, seed=0)
    >>> stack = mclib.Stack([instance] * 3)
    >>> start = mclib.spectral_start(instance.problem)
    >>> descent = mclib.gradient_descent(stack, start, eta=[0.005, 0.02, 0.5])
    >>> [result.status for result in mclib.run(descent, stack.error)]
    ['converged', 'converged', 'diverged']
    """

    solution: Array | None

    def __init__(self, members: Iterable[Problem] | Iterable[Instance]) -> None:
        member_list: list[Any] = list(members)
        are_instances = all(isinstance(member, Instance) for member in member_list)
        problems = [
            member.problem if are_instances else member for member in member_list
        ]
        _check_compatible(problems)
        self._set_members(problems[0], len(problems), problems[0].observed.shape)
        float_count = 4 * len(problems) * max(self._cell_count, self.shape[1] ** 2 / 2)
        checks.check_memory("the stack", float_count, "split it into smaller stacks")
        self._entry_count = np.array([problem.entry_count for problem in problems])
        if are_instances:
            self.solution = np.array([member.solution for member in member_list])
        term_groups = list(zip(*(problem.terms for problem in problems), strict=True))
        self.terms = [stack_terms(terms, self.shape[1]) for terms in term_groups]
        self._weights = np.array(
            [[term.weight for term in terms] for terms in term_groups]
        )
        value_at_zero = self.value(np.zeros(self.shape))
        self._gradient_scale = compute_gradient_scale(value_at_zero)

    @classmethod
    def from_function(
        cls,
        shape: tuple[int, int, int],
        value_and_gradient: Callable[..., tuple[Array, Array]],
        *data: ArrayLike,
        test_point: ArrayLike | None = None,
    ) -> Stack:
        """Build a stack from a vectorised objective of your own.

        The first member's gradient is checked by finite differences.

        Parameters
        ----------
        shape : (int, int, int)
            The shape of X, with the number of members first.
        value_and_gradient : callable
            ``value_and_gradient(X, *data)`` returns f and ∇f for each member. It
            receives subsets of the members, and must not modify its arguments.
        *data : array_like
            Arrays with a leading axis of members.
        test_point : array_like, optional
            One point in every member's domain, as in `Problem.from_functions`.

        Examples
        --------
        >>> def value_and_gradient(X, target):
        ...     return ((X - target) ** 2).sum(axis=(1, 2)) / 2, X - target
        >>> targets = np.arange(1.0, 4).reshape(3, 1, 1)
        >>> stack = mclib.Stack.from_function((3, 1, 1), value_and_gradient, targets)
        >>> descent = mclib.gradient_descent(stack, [[0]], eta=0.5)
        >>> [run.X.round(6).item() for run in mclib.run(descent, stack.stationarity)]
        [1.0, 2.0, 3.0]
        """
        if np.shape(shape) != (STACK_NDIM,):
            raise ValueError(f"shape must be (members, rows, columns), not {shape!r}")
        member_count = checks.check_integer("shape[0]", shape[0])
        term = StackedFunctionTerm(
            value_and_gradient, _check_member_axis("data", data, member_count)
        )
        first = select_members(term, slice(1))
        prototype = Problem.from_functions(
            shape[1:],
            lambda X: first.value(X[None])[0],
            lambda X: first.gradient(X[None])[0],
            test_point=test_point,
        )
        stack = cls.__new__(cls)
        stack._set_members(prototype, member_count, prototype.shape)
        stack._entry_count = np.zeros(member_count, int)
        stack.terms, stack._weights = [term], np.ones((1, member_count))
        gradient = stack.gradient(prototype.data.test_point)
        gradient_norms = np.sqrt(sum_squares(gradient, (member_count,)))
        stack._gradient_scale = np.where(gradient_norms, gradient_norms, 1)
        return stack

    def _set_members(
        self, prototype: Problem, member_count: int, table_shape: tuple[int, int]
    ) -> None:
        self._prototype = prototype
        self.shape = member_count, *prototype.shape
        self._cell_count = math.prod(table_shape)
        self.indices = np.arange(member_count)
        self.solution = None

    @property
    def entry_count(self) -> Array:
        """The number of observed entries of each member."""
        if isinstance(self.terms[0], StackedFunctionTerm):
            raise TypeError(
                "problem must have observed entries; got a function's stack"
            )
        return self._entry_count

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        name = type(self._prototype).__name__
        noun = "problem" if name == "Problem" else f"{name} problem"
        return f"<stack of {checks.format_count(len(self), noun)}>"

    def __getitem__(self, indices: Any) -> Stack:
        selected = copy(self)
        selected.indices = self.indices[indices]
        if selected.indices.ndim != 1:
            raise TypeError(f"indices must be a slice, list or mask; got {indices!r}")
        selected.shape = len(selected.indices), *self.shape[1:]
        selected.terms = [select_members(term, indices) for term in self.terms]
        selected._entry_count = self._entry_count[indices]
        selected._weights = self._weights[:, indices]
        selected._gradient_scale = self._gradient_scale[indices]
        if self.solution is not None:
            selected.solution = self.solution[indices]
        return selected

    def value(self, X: ArrayLike) -> Array:
        """Return f(X) for each member."""
        X = self._check_shape(X)
        return np.vecdot(self._weights, [term.value(X) for term in self.terms], axis=0)

    def gradient(self, X: ArrayLike) -> Array:
        """Return ∇f(X) for each member."""
        X = self._check_shape(X)
        return self._sum_gradients([term.gradient(X) for term in self.terms])

    def value_and_gradient(self, X: ArrayLike) -> tuple[Array, Array]:
        """Return f(X) and ∇f(X) for each member, computing the residual once."""
        X = self._check_shape(X)
        pairs = [term.value_and_gradient(X) for term in self.terms]
        values, gradients = zip(*pairs, strict=True)
        return np.vecdot(self._weights, values, axis=0), self._sum_gradients(gradients)

    def estimate_gradient(self, X: ArrayLike, indices: ArrayLike) -> Array:
        """Return `Problem.estimate_gradient`, given a row of `indices` per member."""
        X = self._check_shape(X)
        indices = checks.check_indices("indices", indices, self.entry_count)
        data, *regularizers = self.terms
        scale = self.entry_count[:, None, None] / indices.shape[1]
        estimate = scale * data.sum_entry_gradients(X, indices)
        return self._sum_gradients([estimate, *(t.gradient(X) for t in regularizers)])

    def stationarity(self, X: ArrayLike) -> Array:
        """Return `Problem.stationarity` for each member."""
        squared_norms = sum_squares(self.gradient(X), self.shape[:1])
        return np.sqrt(squared_norms) / self._gradient_scale

    def split(self, X: ArrayLike) -> tuple[Array, Array]:
        """Return the factors A and B of each member."""
        m = Factored.required(self._prototype).m
        X = self._check_shape(X)
        return X[:, :m], X[:, m:]

    def error(self, X: ArrayLike) -> Array:
        """Return `Instance.error` for each member."""
        X = self._prototype.centred(self._check_shape(X))
        solution = self._prototype.centred(self._get_solution())
        return product_distance(X, X, solution, solution)

    def product_error(self, X: ArrayLike) -> Array:
        """Return `Instance.product_error` for each member."""
        return product_distance(*self.split(X), *self.split(self._get_solution()))

    def iterate(
        self, step: StackStep, X: ArrayLike, *state: ArrayLike
    ) -> StackIterator:
        """Define an iteration on the stack, to be passed to `run`.

        Parameters
        ----------
        step : callable
            ``step(stack, X, *state)`` returns the next ``(X, *state)``. It receives
            subsets of the members, so it must use its argument `stack`, and must not
            modify its arguments.
        X : array_like
            The initial point of each member, or one for all.
        *state : array_like
            Further arrays with a leading axis of members, such as step sizes.

        Returns
        -------
        iterator of ndarray
            X₀, X₁, …, without end.
        """
        arrays = _check_member_axis("state", state, len(self))
        return StackIterator(self, step, [self._broadcast_point(X), *arrays])

    def _broadcast_point(self, X: ArrayLike) -> Array:
        """Return a validated copy of X, repeated if it is a single point."""
        if np.ndim(X) < STACK_NDIM:
            return np.tile(self._prototype.point(X), (len(self), 1, 1))
        return checks.check_array("X", X, self.shape)

    def _check_shape(self, X: ArrayLike) -> Array:
        X = np.asarray(X, float)
        return X if X.shape == self.shape else self._broadcast_point(X)

    def _sum_gradients(self, gradients: Iterable[Array]) -> Array:
        weights = self._weights[..., None, None]
        first, *rest = map(np.multiply, weights, gradients, strict=True)
        return sum(rest, first)

    def _get_solution(self) -> Array:
        if self.solution is None:
            raise ValueError(
                "error and product_error need solutions; build the Stack from instances"
            )
        return self.solution


class StackIterator:
    """The iterates of a stack, from which `run` drops the members that have stopped."""

    def __init__(self, stack: Stack, step: StackStep, state: list[Array]) -> None:
        self.stack = stack
        self._step = step
        self._state = state
        self._has_started = False
        self._chunks = self._split_into_chunks()

    def __iter__(self) -> StackIterator:
        return self

    def __next__(self) -> Array:
        X = self.advance(1) if self._has_started else self._state[0]
        self._has_started = True
        return X

    def advance(self, step_count: int) -> Array:
        """Take `step_count` steps, one chunk of members at a time, and return X."""
        results = []
        for members, stack in self._chunks:
            state = tuple(array[members] for array in self._state)
            for _ in range(step_count):
                state = self._step(stack, *state)
            results.append(state)
        self._state = [np.concatenate(parts) for parts in zip(*results, strict=True)]
        return self._state[0]

    def select(self, mask: Array) -> None:
        """Keep only the members where `mask` is true."""
        self.stack = self.stack[mask]
        self._state = [array[mask] for array in self._state]
        self._chunks = self._split_into_chunks()

    def _split_into_chunks(self) -> list[tuple[slice, Stack]]:
        size = 1 + CHUNK_CELL_COUNT // self.stack._cell_count
        slices = [slice(i, i + size) for i in range(0, len(self.stack), size)]
        return [(members, self.stack[members]) for members in slices]


def _check_member_axis(
    name: str, values: Iterable[ArrayLike], member_count: int
) -> list[Array]:
    """Return copies of `values`, each of which must have a leading axis of members."""
    arrays = [np.array(value) for value in values]
    for array in arrays:
        if array.shape[:1] != (member_count,):
            raise ValueError(
                f"{name} must have a leading axis of length {member_count};"
                f" got shape {array.shape}"
            )
    return arrays


def _check_compatible(problems: list[Any]) -> None:
    """Raise unless all problems have the same type, shapes and types of terms."""
    if not problems:
        raise ValueError("members must not be empty")
    descriptions = [_describe_structure(problem) for problem in problems]
    for index, description in enumerate(descriptions):
        if description != descriptions[0]:
            raise ValueError(
                f"members must have the same structure; member 0 is {descriptions[0]},"
                f" but member {index} is {description}"
            )


def _describe_structure(problem: Any) -> str:
    name = type(problem).__name__
    if not isinstance(problem, Problem) or not hasattr(problem, "observed"):
        raise TypeError(
            "members must be all Rectangular, Balanced, PSD or EDM problems, or all"
            f" instances of them; got {name}"
        )
    terms = ", ".join(type(term).__name__ for term in problem.terms)
    size = f"shape={problem.observed.shape}, rank={problem.rank}"
    return f"{name}({size}, loss={problem.data.loss}, {terms})"
