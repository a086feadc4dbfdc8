"""The filter that turns values into the coefficients of the cubic B-spline through them.

Its weights fall as the powers of one pole, so it factors into stages of three taps, each twice as
wide as the last. Unlike the usual recursion, it gives a voxel the same bits in any box.
"""

import math

import numpy as np

_POLE = math.sqrt(3) - 2
STAGES = tuple((gap, _POLE**gap / (1 + _POLE**gap) ** 2) for gap in (16, 8, 4, 2, 1))
"""Each adds this share of the second difference across its gap."""
REACH = sum(gap for gap, _ in STAGES)
"""Further on, the weights are below float64's last digit."""
WEIGHTS = math.sqrt(3) * _POLE ** abs(np.arange(-REACH, REACH + 1))
