"""The part of `cupyx` that the backend uses."""

import numpy as np


def empty_pinned(shape, dtype=float):
    return np.empty(shape, dtype)
