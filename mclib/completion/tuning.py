"""The tuning values of `complete`, and the limits of floating-point precision."""

from dataclasses import dataclass

SINGLE_ROUNDOFF = 1e-7  # relative error of single precision, which counts as exact
ROUNDOFF = 1e-11  # accumulated in double precision; closer values count as equal
TINY = 1e-300  # stands in for a zero divisor


@dataclass(frozen=True)
class Tuning:
    """The values that were chosen by experiment, by stage.

    Singular values are relative to the Marchenko-Pastur edge, which is the largest that
    pure noise would have.
    """

    # Several stages.
    max_rank: int = 50  # unless the caller gives `rank`
    rank_step: int = 12  # components added at once; the noisy fit starts with half
    signal_margin: float = 0.1  # by which a singular value must exceed the edge
    max_iterations: int = 300  # of variational EM, or of LSQR in a Gauss-Newton step
    improvement_ratio: float = 0.9  # of an objective, for a change to count
    restart_count: int = 8  # random initializations, where one is not enough
    sample_size: int = 1000  # of a random sample, of entries or of kernels
    min_count: int = 10  # entries that make a statistic usable, or a prior's weight
    large_entry_count: int = 10_000  # above which speed matters more than digits
    max_condition: float = 1e4  # a larger ratio of variances is degenerate
    max_leverage: float = 0.9

    # Rank-adaptive ALS. Errors are relative to the entries' magnitude.
    large_tol: float = 6e-9  # the error at which the fit of a large table stops
    max_size_ratio: int = 10  # of column scales, and of the sides of a subsample
    slow_rate: float = 0.7  # of the error per iteration, above which progress is slow
    stagnation_rate: float = 0.995  # likewise, above which it has stopped
    continuation_factor: float = 0.2  # on the noise, after a failure or a new component
    idle_window: int = 25  # iterations in which the error must improve
    strong_signal: float = 1.5  # a residual with this singular value is not noise
    max_failure_count: int = 2  # in succession
    relaxation_slope: float = 0.75  # ω − 1, over the parameters per entry
    gauss_newton_threshold: float = 0.02  # median residual over weakest component
    tiny_entry_count: int = 100  # below which ALS may take every entry for noise
    flex_tol: float = 1e-6  # a flex changes an unidentifiable entry by about 1

    # Variational factor analysis. Changes per iteration are in predictive s.d.
    relaxation: float = 1.5
    convergence_tol: float = 0.08
    prune_threshold: float = 0.05  # a smaller singular value has collapsed
    spectral_gap_ratio: float = 4  # a drop by this factor ends the spectrum
    min_batch_gain: float = 0.005  # in free energy per entry, or 1% of the variance
    initial_noise_factor: float = 0.01  # lets weak new components grow
    offset_prior_variance: float = 10  # nearly flat, for standardized columns
    max_log_scale_spread: float = 0.8  # among columns that may share a scale
    min_block_fraction: float = 0.1  # of column pairs that are rarely co-observed
    decisive_log_odds: float = 7  # between two local optima

    # Outliers. Residuals are in robust s.d.
    negligible_residual: float = 0.05  # of a column's median absolute deviation,
    max_kink_ratio: float = 30  # unless it is this many median residuals
    huber_delta: float = 3
    outlier_iterations: int = 4  # of reweighting; twice as many refits are allowed
    min_residual_scale: float = 0.5  # over the factor model's s.d.
    inlier_dofs: tuple[float, ...] = (30, 5, 2.2)  # of Student's t
    outlier_log_range: float = 7  # outliers are log-uniform over this many e-folds
    pseudocount: float = 0.1  # of outliers, and of columns with each dof
    dominant_fraction: float = 0.99  # of a variable's variance, in one entry
    typo_fraction: float = 0.04  # of a record's entries, that may be dominant by chance
    min_repeats: int = 3  # of a sentinel, or of a zero that is therefore data
    sentinel_distance: float = 5  # in s.d. of the rest of a many-valued column

    # The kernel density prior.
    bandwidth: float = 0.1
    max_dense_column_count: int = 64
    em_iterations: int = 2  # from the factor model's covariance
    min_stacking_gain: float = 0.03  # in squared error; fitting the weights gains less

    # Bounds and intervals.
    max_ordinal_levels: int = 11  # as on a scale from 0 to 10
    min_crossing_rate: float = 0.05  # predicted, that confirms an inferred bound
    bound_threshold: float = 4  # s.d. beyond any other, at which it yields
    bound_softness: float = 0.1  # in noise s.d.
    max_trial_count: int = 3  # refits that calibrate the intervals
    min_quantile_ratio: float = 0.5  # of the conformal quantile to the normal one
    min_kept_fraction: float = 0.7  # of a row's entries, in a trial
    wide_ratio: float = 3  # of standard errors, for a row or column to be listed


TUNING = Tuning()
