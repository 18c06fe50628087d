"""The undetermined rows and columns, and the summary. Neither needs a refit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .. import io
from .._core.linalg import make_rng
from .._core.observations import Observations, drop_empty
from ..checks import Array, format_count
from .noisy import NoisyEstimate
from .prediction_intervals import compute_marginal_half_widths
from .solver import Estimate
from .tuning import TINY, TUNING

DEFAULT_LEVEL = 0.9


def list_undetermined(observations: Observations, estimate: Estimate) -> pd.DataFrame:
    """Return each poorly determined row and column, with the reason."""
    nonempty, *kept = drop_empty(observations)
    main_block = estimate.flexes.find_main_block()
    records = []
    for axis, labels in enumerate(io.get_labels(observations)):
        indices = (observations.rows, observations.columns)[axis]
        counts = np.bincount(indices, minlength=len(labels))
        reasons = np.full(len(labels), "", object)  # a later one replaces an earlier
        if isinstance(estimate, NoisyEstimate):
            for reason, mask in _flag_high_variance(estimate, axis).items():
                reasons[kept[axis][mask]] = reason
        else:
            reasons[counts < estimate.rank] = "fewer entries than the rank"
        is_detached = kept[axis][~main_block[axis]]
        is_sparse = reasons[is_detached] == "fewer entries than the rank"
        reasons[is_detached[~is_sparse]] = "not tied to the rest"
        reasons[counts == nonempty.shape[1 - axis]] = ""  # nothing is missing
        reasons[counts == 0] = "empty"
        name = ("row", "column")[axis]
        listed = np.flatnonzero(reasons)
        records += [(name, labels[k], counts[k], reasons[k]) for k in listed]
    return pd.DataFrame(records, columns=["axis", "label", "entries", "reason"])


def describe_noisy(estimate: NoisyEstimate) -> Iterator[str]:
    """Yield the summary's lines on the typical error, sentinels and bounds."""
    i, j = _sample_missing(estimate.data.observations)
    scaling = estimate.scaling
    marginal = compute_marginal_half_widths(estimate, DEFAULT_LEVEL)
    stds = estimate.summarize(i, j)[1]
    stds[np.isinf(marginal)[(i, j)[scaling.axis]]] = np.inf
    is_counted = (stds > 0) & ~estimate.flexes.is_unidentifiable(i, j)
    if is_counted.any():
        typical = np.median(stds[is_counted])
        description = "unknown, since there are too few entries to show a spread"
        if np.isfinite(typical):
            ratio = np.median((stds / (scaling.get_scale(i, j) + TINY))[is_counted])
            description = (
                f"{typical:.2g}, or {ratio:.2g} standard deviations, if the model is"
                " right: see held_out() and interval()"
            )
        yield f"Typical imputation error: {description}."
    sentinels = np.unique(estimate.sentinels[np.isfinite(estimate.sentinels)])
    if values := ", ".join(f"{value:g}" for value in sentinels):
        yield f"Treated as codes for a missing value: {values}."
    for side, limits in zip(["below", "above"], estimate.bounds.limits, strict=True):
        if count := np.isfinite(limits).sum():
            yield f"Imputations are bounded {side} in {format_count(count, 'column')}."


def _flag_high_variance(estimate: NoisyEstimate, axis: int) -> dict[str, Array]:
    """Return masks along `axis`, judged where they cross a sample of the other axis."""
    z = estimate.data.observations
    indices = [make_rng().choice(x, 3 * TUNING.min_count) for x in (z.rows, z.columns)]
    indices[axis] = np.arange(z.shape[axis])
    i, j = indices
    _, within, between = estimate.compute_moments(i[:, None], j)
    between[estimate.flexes.is_unidentifiable(i[:, None], j)] = 0
    noise = estimate.noise_variance
    unit = noise.clip(noise.mean())[j]
    within = np.median(within / unit, axis=1 - axis)
    # A row of the larger block disagrees only in the columns of the smaller.
    between = np.quantile(between / unit, 0.75, axis=1 - axis)
    typical = 1 + np.quantile(within, 0.25)
    masks = {
        "weakly tied to the rest": between > typical,
        "far wider error bars than the rest": within > TUNING.wide_ratio**2 * typical,
    }
    if axis == estimate.scaling.axis:
        half_widths = compute_marginal_half_widths(estimate, DEFAULT_LEVEL)
        masks["too few entries to show a spread"] = np.isinf(half_widths)
    return masks


def _sample_missing(observations: Observations) -> tuple[Array, Array]:
    """Return the rows and the columns of a random sample of the missing entries."""
    m, n = observations.shape
    count = m * n - len(observations)
    ranks = make_rng().integers(count, size=min(count, TUNING.sample_size))
    missing_before = observations.flat - np.arange(len(observations))
    return np.divmod(ranks + np.searchsorted(missing_before, ranks, side="right"), n)
