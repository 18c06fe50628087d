"""User-defined terms, and their numerical validation."""

import numpy as np
import pytest

import mclib
from mclib.theory.objective import BalancingRegularizer


class Intensities(mclib.Term):
    def __init__(self, a, X):
        self.a = a
        self.target = self.q(X, X)

    def q(self, X, W):
        return np.sum((self.a @ X) * (self.a @ W), axis=1)

    def adjoint(self, X, w):
        return self.a.T @ (2 * w[:, None] * (self.a @ X))


def make_phase_retrieval(n, r, seed, term=Intensities):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, r))
    data = term(rng.normal(size=(6 * n * r, n)), X)
    return mclib.Instance(mclib.Problem((n, r), [data], mclib.rotations), X)


@pytest.mark.parametrize(("n", "r"), [(20, 1), (15, 3), (510, 1), (102, 5)])
def test_custom_problem_supports_public_functions(n, r):
    instance = make_phase_retrieval(n, r, 0)
    problem, X = instance.problem, instance.solution
    a = problem.data.a
    jacobian = 2 * (a[:, :, None] * (a @ X)[:, None]).reshape(len(a), -1)
    values = np.linalg.eigvalsh(jacobian.T @ jacobian)[r * (r - 1) // 2 :]
    spectrum = mclib.local_spectrum(problem, X)
    assert (spectrum.lambda_min, spectrum.lambda_max) == pytest.approx(
        values[[0, -1]], rel=1e-3
    )
    assert mclib.classify(problem, X) == "minimum"
    assert mclib.classify(problem, 0 * X) == "strict saddle"
    start = mclib.spectral_start(problem)
    assert mclib.run(
        mclib.gauss_newton(problem, start), instance.error, 30, 1e-6
    ).converged
    D = mclib.delta(problem, start, X)
    curvature = np.vdot(D, problem.hessian(start)(D))
    assert mclib.curvature_along_delta(problem, start, X) == pytest.approx(curvature)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            {"adjoint": lambda s, X, w: Intensities.adjoint(s, X, w) / 2},
            "not the adjoint",
        ),
        ({"adjoint": lambda s, X, w: Intensities.adjoint(s, X, w).T}, "shape"),
        ({"q": lambda s, X, W: (s.a @ X)[:, 0] * (s.a @ W)[:, 1]}, "not symmetric"),
        ({"q": lambda s, X, W: abs(Intensities.q(s, X, W))}, "not bilinear"),
    ],
)
def test_inconsistent_term_raises(overrides, message):
    with pytest.raises(ValueError, match=f"FaultyTerm.*{message}"):
        make_phase_retrieval(5, 2, 0, type("FaultyTerm", (Intensities,), overrides))


@pytest.mark.parametrize("size", [10, 150])
@pytest.mark.parametrize("weight", [1e-9, 1])
def test_term_that_breaks_symmetry_raises(size, weight):
    balanced = mclib.random_rectangular(size, size, 2, 0.8, 0).balanced(weight)
    X = balanced.solution
    unregularized = balanced.with_c(None, weight=0).problem
    unregularized.terms.append(BalancingRegularizer(size, size, 2, weight))
    with pytest.raises(
        ValueError, match="BalancingRegularizer changes along.*mclib.rotations"
    ):
        mclib.local_spectrum(unregularized, X)
    if weight == 1:
        custom = mclib.Problem(
            unregularized.shape, unregularized.terms, mclib.rotations
        )
        actual, expected = (
            mclib.local_spectrum(p, X) for p in (custom, balanced.problem)
        )
        assert actual.condition == pytest.approx(expected.condition, rel=1e-3)
