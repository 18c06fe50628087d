"""Loss functions for the data term of a problem, with two exact derivatives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy from scipy.special import expit

from .. import checks
from .._core.linalg import sum_squares
from .._core.robust import PRIOR_OUTLIER_FRACTION, compute_inlier_probability
from ..checks import Array


class Loss(ABC):
    """The loss ℓ of a prediction of one target, applied elementwise.

    Pass an instance as a problem's ``loss=``. A subclass implements the three methods
    below. All built-in losses but `Logistic` depend only on the residual
    e = prediction − target, so ``loss.derivative(e)`` is ℓ′(e). They also have
    ``irls_weight(e)``, which is ℓ′(e)/e.

    Examples
    --------
    >>> problem = mclib.PSD([[1]], rank=1, loss=mclib.losses.Huber(1))
    >>> problem.value([[2]])
    2.5
    """

    @abstractmethod
    def value(self, prediction: Any, target: Any = 0) -> Array:
        """Return ℓ."""

    @abstractmethod
    def derivative(self, prediction: Any, target: Any = 0) -> Array:
        """Return ℓ′, the derivative with respect to the prediction."""

    @abstractmethod
    def second_derivative(self, prediction: Any, target: Any = 0) -> Array:
        """Return ℓ″."""

    def _sum(self, prediction: Array, target: Array, leading_shape: tuple) -> Any:
        """Return the sum of ℓ over all axes but the leading ones."""
        values = self.value(prediction, target)
        total = np.sum(values, tuple(range(len(leading_shape), np.ndim(values))))
        return total if leading_shape else float(total)

    def _sum_and_differentiate(
        self, prediction: Array, target: Array, leading_shape: tuple
    ) -> tuple[Any, Array]:
        total = self._sum(prediction, target, leading_shape)
        return total, self.derivative(prediction, target)


class _ResidualLoss(Loss):
    """A loss of the residual, whose derivative follows from its IRLS weight."""

    @abstractmethod
    def irls_weight(self, residual: Any) -> Array: ...

    def derivative(self, prediction: Any, target: Any = 0) -> Array:
        residual = np.subtract(prediction, target)
        return self.irls_weight(residual) * residual


@dataclass(frozen=True)
class LeastSquares(_ResidualLoss):
    """The loss e²/2 of the residual e, which is every problem's default.

    Examples
    --------
    >>> mclib.losses.LeastSquares().value([1, 4])
    array([0.5, 8. ])
    """

    def value(self, prediction: Any, target: Any = 0) -> Array:
        return np.subtract(prediction, target) ** 2 / 2

    def irls_weight(self, residual: Any) -> Array:
        return np.ones(np.shape(residual))

    def derivative(self, prediction: Any, target: Any = 0) -> Array:
        return np.subtract(prediction, target)

    def second_derivative(self, prediction: Any, target: Any = 0) -> Array:
        return np.ones(np.broadcast(prediction, target).shape)

    def _sum(self, prediction: Array, target: Array, leading_shape: tuple) -> Any:
        return self._sum_and_differentiate(prediction, target, leading_shape)[0]

    def _sum_and_differentiate(
        self, prediction: Array, target: Array, leading_shape: tuple
    ) -> tuple[Any, Array]:
        residual = prediction - target
        return sum_squares(residual, leading_shape) / 2, residual


@dataclass(frozen=True)
class Huber(_ResidualLoss):
    """Huber's loss: e²/2 for |e| ≤ delta, and delta (|e| − delta/2) beyond.

    Parameters
    ----------
    delta : float
        The residual at which the loss becomes linear. ℓ″ jumps from 1 to 0 there.

    Examples
    --------
    >>> mclib.losses.Huber(2).derivative([1, 4])
    array([1., 2.])
    """

    delta: float = 1.0

    def __post_init__(self) -> None:
        checks.check_positive("delta", self.delta)

    def value(self, prediction: Any, target: Any = 0) -> Array:
        magnitude = abs(np.subtract(prediction, target))
        clipped = np.minimum(magnitude, self.delta)
        return clipped * (magnitude - clipped / 2)

    def irls_weight(self, residual: Any) -> Array:
        return self.delta / np.maximum(np.abs(residual), self.delta)

    def second_derivative(self, prediction: Any, target: Any = 0) -> Array:
        return 1.0 * (abs(np.subtract(prediction, target)) <= self.delta)


@dataclass(frozen=True)
class StudentT(_ResidualLoss):
    """The loss (ν + 1) s² log(1 + e²/(ν s²))/2 of Student's t distribution.

    Up to a constant it is s² times the negative log-likelihood, so its IRLS weight is
    that of EM, (ν + 1)/(ν + e²/s²).

    Parameters
    ----------
    dof : float
        The degrees of freedom ν.
    scale : float
        The scale s.

    Examples
    --------
    >>> mclib.losses.StudentT(dof=3).irls_weight([1, 3])
    array([1.        , 0.33333333])
    """

    dof: float
    scale: float = 1.0

    def __post_init__(self) -> None:
        checks.check_positive("dof", self.dof)
        checks.check_positive("scale", self.scale)

    def value(self, prediction: Any, target: Any = 0) -> Array:
        ratio = self._compute_ratio(np.subtract(prediction, target))
        return self.irls_weight(0) * self.dof * self.scale**2 * np.log1p(ratio) / 2

    def irls_weight(self, residual: Any) -> Array:
        return (1 + 1 / self.dof) / (1 + self._compute_ratio(residual))

    def second_derivative(self, prediction: Any, target: Any = 0) -> Array:
        residual = np.subtract(prediction, target)
        ratio = self._compute_ratio(residual)
        return self.irls_weight(residual) * (1 - ratio) / (1 + ratio)

    def _compute_ratio(self, residual: Any) -> Array:
        return np.divide(residual, self.scale) ** 2 / self.dof


@dataclass(frozen=True)
class Cauchy(StudentT):
    """The Cauchy loss s² log(1 + e²/s²)/2, which is half of `StudentT` at ν = 1.

    Parameters
    ----------
    scale : float
        The residual s beyond which ℓ″ is negative.

    Examples
    --------
    >>> mclib.losses.Cauchy(1).irls_weight([0, 1, 3])
    array([1. , 0.5, 0.1])
    """

    dof: float = field(default=1.0, init=False, repr=False)

    def irls_weight(self, residual: Any) -> Array:
        return super().irls_weight(residual) / 2


@dataclass(frozen=True)
class ContaminatedNormal(_ResidualLoss):
    """The loss of a mixture of Gaussian inliers and uniform outliers.

    This is the outlier model of `complete` and `locate`. The loss is std² times the
    negative log-likelihood, shifted to be zero at e = 0, so its IRLS weight is the
    posterior inlier probability.

    Parameters
    ----------
    std : float
        The standard deviation of the inliers.
    outlier_range : float
        The outliers have the density 1/outlier_range.
    outlier_fraction : float
        The prior probability of an outlier.

    Examples
    --------
    >>> mclib.losses.ContaminatedNormal(1, 20, 0.1).irls_weight([0, 3, 6]).round(2)
    array([0.99, 0.44, 0.  ])
    """

    std: float
    outlier_range: float
    outlier_fraction: float = PRIOR_OUTLIER_FRACTION

    def __post_init__(self) -> None:
        checks.check_positive("std", self.std)
        checks.check_positive("outlier_range", self.outlier_range)
        checks.check_positive("outlier_fraction", self.outlier_fraction, below=1)

    def value(self, prediction: Any, target: Any = 0) -> Array:
        z = np.subtract(prediction, target) / self.std
        return -(self.std**2) * np.log1p(self.irls_weight(0) * np.expm1(-(z**2) / 2))

    def irls_weight(self, residual: Any) -> Array:
        return compute_inlier_probability(
            np.square(residual), self.std**2, self.outlier_range, self.outlier_fraction
        )

    def second_derivative(self, prediction: Any, target: Any = 0) -> Array:
        residual = np.subtract(prediction, target)
        weight = self.irls_weight(residual)
        return weight * (1 - (1 - weight) * (residual / self.std) ** 2)


@dataclass(frozen=True)
class Logistic(Loss):
    """The loss log(1 + exp(−y z)) of a prediction z of a label y, which is 1 or −1.

    It is the negative log-likelihood of 1-bit matrix completion.

    Examples
    --------
    >>> mclib.losses.Logistic().derivative([0, 0], [1, -1])
    array([-0.5,  0.5])
    """

    # The factor y² is 1 for a label, and 0 for the zero-filled entries of a stack.
    def value(self, prediction: Any, target: Any = 1) -> Array:
        return np.square(target) * np.logaddexp(0, -np.multiply(target, prediction))

    def derivative(self, prediction: Any, target: Any = 1) -> Array:
        return np.negative(target) * expit(-np.multiply(target, prediction))

    def second_derivative(self, prediction: Any, target: Any = 1) -> Array:
        margin = np.multiply(target, prediction)
        return np.square(target) * expit(margin) * expit(-margin)
