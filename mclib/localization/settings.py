"""The tuning values of `locate`. Lengths are in units of the median range."""

# Precision
EXACT_TOL = 1e-9  # A smaller residual is zero.
DRIFT_TOL = 1e-8  # Round-off in trilateration explains a smaller residual.
ROUNDING_TOL = 1e-5  # Single-precision data explains a smaller residual.
RIDGE = 1e-12  # Regularises singular systems and zero lengths.

# Networks
SAMPLE_SIZE = 2000  # Ranges from which a few scalars are estimated.
MAX_SMALL_SIZE = 1000  # Ranges of a network that gets the costlier methods.
DENSE_FRACTION = 0.8  # Of all pairs, above which a network is subsampled.
LANDMARK_COUNT = 20

# Stress minimisation
LBFGS_MEMORY = 6
ROUGH_TOL = 1e-4  # Predicted relative decrease that ends an inner solve,
FINAL_TOL = 5e-7  # and that ends the last one.
DENSE_TOL = 0.01  # Squared error of a dense solve, over that due to noise.
MAX_ITER = 200  # Of a Jacobi-preconditioned solver, or of the separator search.
MAX_ROUNDS = 15  # Of any outer loop: EM, refactorisation or seeds.
CHEAP_FACTORIZATION_COST = 500  # Operations per range of an LU tried first,
MAX_FACTORIZATION_COST = 2e4  # and of one tried when iteration fails.

# Noise and outliers
WEIGHT_TOL = 0.05  # Mean change of a node's weights that ends EM.
OUTLIER_RANGE = 2.0  # Width of the outliers' uniform density.
MODEL_ERROR = 0.05  # A smaller residual is no outlier, unless
MAX_INLIER_Z = 30.0  # it is this many standard deviations.
MIN_RELATIVE_STD = 0.2  # Of a zero-length range, over the median range's.
SIGNIFICANCE = 0.01  # Level of the test of a known noise level.
CHANCE_OUTLIER_FRACTION = 0.002  # Gaussian noise alone gives fewer.
MAX_DIM_RATIO = 3  # Dimensions of the fit that tests `dim`, over `dim`.
MIN_IMPROVEMENT = 3.0  # Ratio of errors that favours a rival explanation.

# Multilateration and flip ambiguities
MAX_FLIP_DEGREE = 7  # Per dimension. More inliers rule out a better flip.
MAX_OUTLIER_FRACTION = 0.15  # At one node. More suggest a local minimum.
RANSAC_DRAW_COUNT = 16
REFINEMENT_STEPS = 3  # Of a short fixed-point iteration.
DAMPING = 0.01  # Levenberg-Marquardt parameter for a single node.
NOISE_INFLATION = 1.5  # Allows for the errors of a node's neighbours.
MIN_SEPARATION_Z = 3.5  # Two positions further apart are distinct.
MAX_LOG_ODDS = 6.0  # An alternative that is less likely is rejected.
MAX_DETECTION_PROBABILITY = 0.9  # Even near pairs are sometimes missing.

# Multistart
MIN_PATCH_FRACTION = 0.1  # Of the nodes, which each recursion removes.
MIN_REDUNDANCY = 2.5  # Pairs per unknown for residuals to show a fold-over.
JITTER = 0.01  # Separates coincident nodes.
PERTURBATION_STD = 3.0  # Of the worst-fitting node.
SEED_RADIUS = 0.5  # A larger neighbourhood often holds the fold-over itself.
TIE_TOL = 0.008  # Cost per range that flips of single nodes explain.
RESTART_BUDGET = 1500  # Ranges, summed over the further ties that a network needs,
MAX_EXTRA_TIES = 7  # up to this many.
STARTS_PER_TIE = 5  # Without improvement, before the search gives up.

# Uncertainty
LU_PROBE_COUNT = 48  # Random right-hand sides: at worst 10% relative error.
CG_PROBE_COUNT = 8  # A well-connected network leaves less of its variance to them.
MIN_BIAS_Z = 2.0  # Evidence that a node's ranges share an error.
VISIBLE_BIAS_FRACTION = 0.2  # Of a shared error's variance, in residuals.
MAX_ERROR_RATIO = 5.0  # An error is gross beyond this many typical ones.
ANCHOR_TOL = 0.1  # An anchor that the ranges move further is an error.
