"""A stack gives each member the result of running it alone."""

from functools import partial
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mclib

MEMBER_COUNT = 5


def make_rectangular(seed):
    return mclib.random_rectangular(8, 11, 2, 0.7 + seed / 20, seed)


INSTANCE_FACTORIES = {
    "rectangular": lambda seed: make_rectangular(seed).with_c(3 + seed, 1 / (1 + seed)),
    "balanced": lambda seed: make_rectangular(seed).balanced(1 + seed),
    "unregularized": lambda seed: make_rectangular(seed).with_c(None, weight=0),
    "psd": lambda seed: mclib.random_psd(10, 2, 0.7 + seed / 20, seed),
    "edm": lambda seed: mclib.random_edm(10, 2, 0.7 + seed / 20, seed),
}


def make_stack(kind):
    instances = [INSTANCE_FACTORIES[kind](seed) for seed in range(MEMBER_COUNT)]
    stack = mclib.Stack(instances)
    noise = np.random.default_rng(0).standard_normal(stack.shape)
    return instances, stack, stack.solution + 0.1 * noise


def assert_same_run(actual, expected):
    assert actual.status == expected.status
    assert np.array_equal(actual.k, expected.k)
    assert_allclose(actual.history, expected.history, rtol=1e-6, atol=1e-11)
    assert_allclose(actual.X, expected.X, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("kind", INSTANCE_FACTORIES)
def test_methods_match_each_member(kind):
    instances, stack, X = make_stack(kind)
    for name in "value", "gradient", "stationarity":
        expected = [
            getattr(member.problem, name)(x)
            for member, x in zip(instances, X, strict=True)
        ]
        assert_allclose(getattr(stack, name)(X), expected, atol=1e-11)
        assert_allclose(
            getattr(stack[[3, 1]], name)(X[[3, 1]]), expected[3::-2], atol=1e-11
        )
    assert_allclose(
        stack.error(X), list(map(mclib.Instance.error, instances, X, strict=True))
    )
    value, gradient = stack.value_and_gradient(X)
    assert_allclose(value, stack.value(X))
    assert_allclose(gradient, stack.gradient(X))


@pytest.mark.parametrize("kind", ["psd", "edm"])
def test_penalty_may_differ_between_members(kind):
    instances, _, X = make_stack(kind)
    options = {"squared": True} if kind == "edm" else {}
    problems = [
        type(member.problem)(
            member.problem.observed, 2, penalty=(1 + i, 1 / (1 + i)), **options
        )
        for i, member in enumerate(instances)
    ]
    value, gradient = mclib.Stack(problems)[1:].value_and_gradient(X[1:])
    assert_allclose(value, list(map(mclib.Problem.value, problems, X, strict=True))[1:])
    assert_allclose(
        gradient, list(map(mclib.Problem.gradient, problems, X, strict=True))[1:]
    )


def test_error_of_large_members():
    instances = [mclib.random_rectangular(110, 100, 2, 0.1, seed) for seed in range(2)]
    stack = mclib.Stack(instances)
    X = stack.solution + 1e-6
    for name in "error", "product_error":
        expected = list(map(getattr(mclib.Instance, name), instances, X, strict=True))
        assert_allclose(getattr(stack, name)(X), expected, rtol=1e-6)


@pytest.mark.parametrize("kind", INSTANCE_FACTORIES)
@pytest.mark.parametrize(
    "method",
    [
        mclib.gradient_descent,
        partial(mclib.heavy_ball, beta=0.5),
        partial(mclib.nesterov, beta=0.5),
    ],
)
def test_members_stop_independently(kind, method, monkeypatch):
    monkeypatch.setattr("mclib.theory.stack.CHUNK_CELL_COUNT", 150)
    instances, stack, X = make_stack(kind)
    spectra = [
        mclib.local_spectrum(member.problem, member.solution) for member in instances
    ]
    eta = np.array([1, 1e-3, 50, 0.5, 1]) / [member.lambda_max for member in spectra]
    tol = [0.7, 0.01, 0.01, 0.6, 0.5] * stack.error(X)
    results = mclib.run(method(stack, X, eta), stack.error, 200, tol, every=7)
    assert len({result.status for result in results}) == 3
    for i, instance in enumerate(instances):
        iterates = method(instance.problem, X[i], eta[i])
        assert_same_run(results[i], mclib.run(iterates, instance.error, 200, tol[i], 7))


def test_als_matches_each_member_with_several_measures():
    instances, stack, X = make_stack("unregularized")
    omega = np.linspace(1, 1.4, MEMBER_COUNT)
    results = mclib.run(
        mclib.alternating_least_squares(stack, X, omega),
        lambda active, X: (active.product_error(X), active.indices),
        tol=1e-6,
    )
    for i, instance in enumerate(instances):
        expected = mclib.run(
            mclib.alternating_least_squares(instance.problem, X[i], omega[i]),
            lambda X, i=i: (instances[i].product_error(X), i),
            tol=1e-6,
        )
        assert_same_run(results[i], expected)


@pytest.mark.parametrize("selection", [slice(None), [4, 1, 2]])
def test_measure_of_another_stack_uses_that_stack(selection):
    instances, stack, X = make_stack("psd")
    held_out = [mclib.random_psd(10, 2, 0.3, seed) for seed in range(MEMBER_COUNT)]
    held_out_stack = mclib.Stack(held_out)
    descent = mclib.gradient_descent(stack[selection], X[selection], 0.01)
    results = mclib.run(descent, held_out_stack.value, tol=1e-4)
    for i, result in zip(stack.indices[selection], results, strict=True):
        iterates = mclib.gradient_descent(instances[i].problem, X[i], 0.01)
        expected = mclib.run(iterates, held_out[i].problem.value, tol=1e-4)
        assert_same_run(result, expected)
    with pytest.raises(ValueError, match="without member 2"):
        mclib.run(mclib.gradient_descent(stack, X, 0.01), held_out_stack[:2].value)


def test_custom_step_receives_only_active_members():
    _, stack, X = make_stack("psd")
    step_counts = np.zeros(MEMBER_COUNT, int)

    def step(active, X, factor):
        step_counts[active.indices] += 1
        return active.solution + factor[:, None, None] * (X - active.solution), factor

    factors = np.linspace(0.3, 0.7, MEMBER_COUNT)
    results = mclib.run(stack.iterate(step, X, factors), stack.error)
    assert step_counts.tolist() == [result.steps for result in results]
    assert_allclose([result.rate() for result in results], factors, rtol=1e-4)


def test_iterator_broadcasts_one_start():
    instance = make_rectangular(0)
    start = mclib.random_start(instance.problem, 0)
    stacked = mclib.gradient_descent(mclib.Stack([instance.problem] * 2), start, 0.01)
    single = mclib.gradient_descent(instance.problem, start, 0.01)
    for X, expected in islice(zip(stacked, single, strict=True), 4):
        assert_allclose(X, [expected, expected])


def test_invalid_arguments_raise():
    instances, stack, X = make_stack("rectangular")
    problem = instances[0].problem
    descent = mclib.gradient_descent(stack, X, 0.01)
    calls_by_message = {
        "must not be empty": lambda: mclib.Stack([]),
        "member 1 is Balanced": lambda: mclib.Stack(
            [instances[0], instances[0].balanced()]
        ),
        "got Instance": lambda: mclib.Stack([problem, instances[0]]),
        "got Problem": lambda: mclib.Stack(
            [mclib.Problem(problem.shape, problem.terms)]
        ),
        "from instances": lambda: mclib.Stack([problem]).error(X[:1]),
        "eta .* 5 members": lambda: mclib.gradient_descent(stack, X, [0.1, 0.2]),
        "eta must be positive": lambda: mclib.gradient_descent(stack, X, -np.ones(5)),
        "X must have shape": lambda: mclib.gradient_descent(stack, X[:2], 0.1),
        "weight=0": lambda: mclib.alternating_least_squares(stack, X),
        "single Problem": lambda: mclib.gauss_newton(stack, X),
        "measure must return": lambda: mclib.run(descent, lambda stack, X: 1.0),
    }
    for message, call in calls_by_message.items():
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def evaluate_gram_loss(X, M, weight):
    residual = X @ X.mT - M
    value = weight * (residual**2).sum(axis=(1, 2)) / 2
    return value, 2 * weight[:, None, None] * residual @ X


def test_function_stack_matches_built_in_problems(monkeypatch):
    monkeypatch.setattr("mclib.theory.stack.CHUNK_CELL_COUNT", 20)
    instances = [mclib.random_psd(6, 2, 1, seed) for seed in range(MEMBER_COUNT)]
    expected = mclib.Stack(instances)
    solution = expected.solution
    stack = mclib.Stack.from_function(
        expected.shape, evaluate_gram_loss, solution @ solution.mT, [1] * MEMBER_COUNT
    )
    X = solution + 0.1
    assert_allclose(stack[[3, 1]].value(X[[3, 1]]), expected.value(X)[[3, 1]])
    actual_runs, expected_runs = (
        mclib.run(mclib.heavy_ball(s, X, 0.01, 0.3), s.value) for s in (stack, expected)
    )
    assert len({run.steps for run in actual_runs}) > 1
    for actual_run, expected_run in zip(actual_runs, expected_runs, strict=True):
        assert actual_run.converged and actual_run.steps == expected_run.steps
        assert_allclose(actual_run.X, expected_run.X)


def test_function_stack_rejects_invalid_arguments():
    shape, M, weight = (3, 4, 2), np.tile(np.eye(4), (3, 1, 1)), np.ones(3)
    build = partial(mclib.Stack.from_function, shape)
    stack, X = build(evaluate_gram_loss, M, weight), np.ones(shape)
    calls_by_message = {
        "shape must be": lambda: mclib.Stack.from_function((4, 2), evaluate_gram_loss),
        "data must have .* length 3": lambda: build(evaluate_gram_loss, M, weight[:2]),
        "not the derivative": lambda: build(lambda X: ((X**2).sum(axis=(1, 2)), X)),
        "value must have shape": lambda: build(lambda X: ((X**2).sum() / 2, X)),
        "two factors": lambda: mclib.alternating_least_squares(stack, X),
        "observed entries": lambda: mclib.stochastic_gradient_descent(stack, X, 0.1),
    }
    for message, call in calls_by_message.items():
        with pytest.raises((ValueError, TypeError), match=message):
            call()
