"""Sensor network localisation: coordinates from some of the distances between points.

The modules, in reading order:

settings          every tuning value
network           the graph of ranges, its anchors and its subgraphs
stress            preconditioned L-BFGS on the stress
noise             the contaminated normal model of the residuals
multilateration   single nodes from their fixed neighbours, and their flip ambiguities
initialization    geometric build-up, landmark Isomap and the two kinds of restart
multistart        robust minimisation from each start, and when to stop restarting
rigidity          generic global rigidity, and partial reflections
uncertainty       the covariances, with the alternative solutions
anchors           fitting the shape first, then aligning and checking the anchors
validation        held-out errors, and squares given as distances
result, api       `Location` and `locate`
"""

from .api import locate  # noqa: F401
from .result import Location  # noqa: F401
