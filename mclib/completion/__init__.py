"""Matrix completion: `complete`, and the `Fit` that it returns.

Chapter 12 derives the method, and chapter 14 its intervals. In reading order:

    api                   the call and its result
    solver                the choice between the two fits
    tuning                the tuning values
    variational           the update that both fits are made of

    exact                 the lowest rank that reproduces every entry
    als                   rank-adaptive alternating least squares
    gauss_newton          its fallback, and the Jacobian
    rank_bounds           which ranks are worth trying
    identifiability       which entries the data determines
    projection            new rows

    noisy                 the statistical fit
    factor_analysis       variational Bayesian factor analysis
    rank_selection        automatic relevance determination
    scaling               standardization
    sentinels             codes for a missing value
    outliers              the contaminated model
    kernel_prior          a kernel density prior on the rows of a narrow table
    blocks                multistart, for weakly connected blocks
    bounds                the limits of each column
    column_statistics     moments, medians and levels of sparse columns

    prediction_intervals  split conformal prediction
    holdout               a holdout set with the pattern of the missing entries
    multiple_imputation   joint draws of the missing entries
    diagnostics           undetermined rows and columns, and the summary
"""

from .api import Fit, complete  # noqa: F401
