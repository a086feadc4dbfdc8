"""The numbers that docs/definitions.md fixes, and the library's limits."""

OUTSIDE = -1
"""The level of a voxel that is not in the region."""

DEFAULT_LEVELS = 32
DEFAULT_DISTANCES = (1, 2)

MAX_LEVELS = 1024
MAX_INPUTS = 2_000_000
MAX_FRAMES = 100_000
MAX_CONTOURS = 100_000
MAX_SCANS_ON_A_PAGE = 5_000
MAX_SLICE_PIXELS = 2**28
"""Work is cut into whole slices, and a slab of them must stay within 32-bit indices."""

TIE = 1e-5
"""Differences this small, on the unit scale, are rounding and never decide a code."""

LEVEL_SHIFT = 2.0**-16
"""Keeps rescaled integers on their side of a bin edge."""

ANGLE_SHIFT = 2.0**-10
"""Keeps axis-aligned and diagonal gradients off the bin edges."""

MARGIN = 8
"""Voxels around a region's bounding box that filters may read."""

PLANES = ("xy", "xz", "yz")
"""Indexed by the axis of (z, y, x) along which the plane's slices are stacked."""

HARALICK = (
    "energy",
    "entropy",
    "correlation",
    "contrast",
    "homogeneity",
    "variance",
    "sum_average",
    "sum_entropy",
    "sum_variance",
    "difference_entropy",
    "difference_variance",
    "imc1",
    "imc2",
    "mcc",
)

NEIGHBOUR_COUNTS = 27
"""A voxel has from 0 to 26 neighbours of any kind."""

MAX_WINDOW_RADIUS = 15
"""The counts of a map's window then fit 16 bits."""

WINDOW_UNIT = 2.0**-40
"""A sliding window keeps its sums in whole multiples of this, so that they never drift."""

LANCZOS_FIRST_CHECK = 16
LANCZOS_TOLERANCE = 1e-8
"""`mcc` is an eigenvalue by Lanczos' method: steps grow by half until it moves less than this,
or until they are twice the matrix's side."""

LANCZOS_EXHAUSTED = 1e-14
"""A new direction this short means that the earlier ones span all that there is to find."""

LANCZOS_SEED = (5**0.5 - 1) / 2
"""Its multiples scatter the starting vector, so that no pattern in a matrix is orthogonal to it."""

BOUNDARIES = "zero", "nearest", "periodic", "mirror", "even period"
"""What a filter reads beyond a scan. A mirror repeats the edge voxel. The last is periodic, once
an odd side has had its first voxel put after its end, as pyradiomics does for wavelets."""
ZERO, NEAREST, PERIODIC, MIRROR, EVEN_PERIOD = range(len(BOUNDARIES))
MAX_FILTER_REACH = 1024
WHOLE_SCAN = 2**28
"""As a margin, this reaches every voxel of a scan."""
