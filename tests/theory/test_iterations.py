"""Each iteration against its dense formula, and its argument validation."""

from functools import partial
from itertools import islice

import numpy as np
import pytest

import mclib

METHODS = {
    "descent": partial(mclib.gradient_descent, eta=0.01),
    "heavy ball": partial(mclib.heavy_ball, eta=0.01, beta=0.5),
    "nesterov": partial(mclib.nesterov, eta=0.01, beta=0.5),
    "scaled": partial(mclib.scaled_gradient_descent, eta=0.5),
    "alternating": partial(mclib.alternating_least_squares, omega=1.2),
    "gauss-newton": mclib.gauss_newton,
}
parametrize_methods = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
SMALL_INSTANCE = mclib.random_rectangular(8, 11, 2, 0.8, seed=0)
SPARSE_INSTANCE = mclib.random_rectangular(110, 100, 3, 0.2, seed=0)
INSTANCES = [
    SMALL_INSTANCE,
    mclib.random_psd(12, 2, 0.8, seed=0),
    mclib.random_edm(12, 2, 0.8, seed=0),
]


def perturb_solution(instance, size=0.1):
    return instance.solution + size * mclib.random_start(instance.problem, 1)


def get_iterate(iterates, k):
    return next(islice(iterates, k, None))


@pytest.mark.parametrize("instance", INSTANCES)
@pytest.mark.parametrize(
    ("method", "beta", "extrapolation"),
    [
        (METHODS["descent"], 0, 0),
        (METHODS["heavy ball"], 0.5, 0),
        (METHODS["nesterov"], 0.5, 1),
    ],
)
def test_gradient_methods_match_formula(instance, method, beta, extrapolation):
    X, velocity = perturb_solution(instance), 0
    for iterate in islice(method(instance.problem, X), 4):
        np.testing.assert_allclose(iterate, X, rtol=1e-9)
        velocity = beta * velocity - 0.01 * instance.problem.gradient(
            X + extrapolation * beta * velocity
        )
        X = X + velocity


@pytest.mark.parametrize("instance", [SMALL_INSTANCE, SPARSE_INSTANCE])
def test_scaled_descent_matches_formula(instance):
    problem, X = instance.with_c(None, weight=0).problem, perturb_solution(instance)
    A, B = problem.split(X)
    P = np.nan_to_num(A @ B.T - problem.observed.dense())
    step = np.vstack([P @ np.linalg.pinv(B).T, P.T @ np.linalg.pinv(A).T])
    np.testing.assert_allclose(
        get_iterate(METHODS["scaled"](problem, X), 1), X - 0.5 * step, atol=1e-10
    )


@pytest.mark.parametrize("instance", [SMALL_INSTANCE, SPARSE_INSTANCE])
@pytest.mark.parametrize("omega", [1, 1.4])
def test_als_sweep_matches_lstsq(instance, omega):
    def solve_rows(table, B):
        return np.array(
            [np.linalg.lstsq(B[~np.isnan(y)], y[~np.isnan(y)])[0] for y in table]
        )

    problem, X = instance.with_c(None, weight=0).problem, perturb_solution(instance)
    A, B = problem.split(X)
    A = A + omega * (solve_rows(problem.observed.dense(), B) - A)
    B = B + omega * (solve_rows(problem.observed.dense().T, A) - B)
    actual = get_iterate(mclib.alternating_least_squares(problem, X, omega), 1)
    np.testing.assert_allclose(actual, np.vstack([A, B]), atol=1e-10)


@pytest.mark.parametrize("instance", INSTANCES)
def test_gauss_newton_converges_quadratically(instance):
    runs = (
        mclib.gauss_newton(instance.problem, perturb_solution(instance, size))
        for size in (1e-2, 1e-5)
    )
    far_error, near_error = (
        instance.error(get_iterate(iterates, 1)) for iterates in runs
    )
    # The inner solve stops early, which changes the constant but not the order.
    assert np.log(far_error / near_error) / np.log(1e3) == pytest.approx(2, abs=0.2)


@parametrize_methods
def test_converges_without_modifying_input(method):
    start = perturb_solution(SMALL_INSTANCE)
    start.flags.writeable = False
    assert mclib.run(
        method(SMALL_INSTANCE.problem, start), SMALL_INSTANCE.product_error
    ).converged


@parametrize_methods
def test_solution_is_fixed_point(method):
    X = get_iterate(method(SMALL_INSTANCE.problem, SMALL_INSTANCE.solution), 5)
    np.testing.assert_allclose(X, SMALL_INSTANCE.solution, atol=1e-10)


@parametrize_methods
def test_converges_with_underdetermined_rows(method):
    table = SMALL_INSTANCE.problem.observed.dense()
    table[0], table[1, np.flatnonzero(~np.isnan(table[1]))[1:]] = np.nan, np.nan
    problem = mclib.Rectangular(table, 2, c=SMALL_INSTANCE.problem.c)
    assert mclib.run(
        method(problem, perturb_solution(SMALL_INSTANCE, 0.01)),
        problem.data.value,
        tol=1e-14,
    ).converged


@parametrize_methods
def test_zero_is_fixed_point(method):
    unregularized = SMALL_INSTANCE.with_c(None, weight=0).problem
    assert not get_iterate(
        method(unregularized, np.zeros(unregularized.shape)), 3
    ).any()


@parametrize_methods
@pytest.mark.parametrize("seed", range(5))
def test_converges_in_stationarity_and_error(method, seed):
    rectangular = mclib.random_rectangular(12, 15, 2, 0.8, seed)
    for instance in rectangular, rectangular.balanced():
        for measure in instance.problem.stationarity, instance.error:
            iterates = method(instance.problem, perturb_solution(instance))
            assert mclib.run(iterates, measure, every=10).converged


@pytest.mark.parametrize("name", ["scaled", "alternating"])
def test_product_is_independent_of_regularizer(name):
    unregularized = SMALL_INSTANCE.with_c(None, weight=0).problem
    X, Y = (
        get_iterate(METHODS[name](p, perturb_solution(SMALL_INSTANCE)), 3)
        for p in (SMALL_INSTANCE.problem, unregularized)
    )
    np.testing.assert_allclose(X[:8] @ X[8:].T, Y[:8] @ Y[8:].T, atol=1e-12)


@pytest.mark.parametrize("method", [mclib.heavy_ball, mclib.nesterov])
def test_run_reports_divergence(method):
    iterates = method(
        SMALL_INSTANCE.problem, perturb_solution(SMALL_INSTANCE), 10.0, 0.5
    )
    assert mclib.run(iterates, SMALL_INSTANCE.error, every=50).status == "diverged"


@pytest.mark.parametrize("eta", [5, 1e4, 1e30])
def test_run_reports_divergence_of_normalized_iterates(eta):
    problem = SMALL_INSTANCE.problem
    for seed in range(5):
        X = mclib.random_start(problem, seed)
        iterates = mclib.scaled_gradient_descent(problem, X, eta)
        assert mclib.run(iterates, problem.value, every=100).status == "diverged"


@pytest.mark.parametrize("second_column", [0, 1])
def test_scaled_descent_accepts_rank_deficient_factors(second_column):
    problem = mclib.Rectangular(np.ones((3, 4)), rank=2, weight=0)
    X = np.tile([2.0, 2 * second_column], (7, 1))
    iterates = mclib.scaled_gradient_descent(problem, X, 0.5)
    assert mclib.run(iterates, problem.value, steps=100).converged


@parametrize_methods
def test_invalid_start_raises_eagerly(method):
    with pytest.raises(ValueError, match="shape"):
        method(SMALL_INSTANCE.problem, np.ones((3, 2)))


@pytest.mark.parametrize(
    ("name", "argument", "value"),
    [
        ("descent", "eta", 0),
        ("heavy ball", "beta", 1),
        ("nesterov", "beta", -0.1),
        ("scaled", "eta", np.nan),
        ("alternating", "omega", 2),
    ],
)
def test_invalid_parameter_raises(name, argument, value):
    with pytest.raises(ValueError, match=argument):
        METHODS[name](
            SMALL_INSTANCE.problem, SMALL_INSTANCE.solution, **{argument: value}
        )


@pytest.mark.parametrize("name", ["scaled", "alternating"])
def test_two_factor_methods_reject_psd(name):
    with pytest.raises(TypeError, match="two factors"):
        METHODS[name](INSTANCES[1].problem, INSTANCES[1].solution)
