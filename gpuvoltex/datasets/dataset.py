"""Volumes with their classes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Dataset:
    """Volumes with their classes.

    Parameters
    ----------
    volumes : sequence
        What a descriptor's `transform` takes.
    labels : array of str
        Each volume's class.
    columns : dict of arrays
        Whatever else is known of each volume, such as its distortion.
    """

    volumes: Any
    labels: NDArray[np.str_]
    columns: dict[str, NDArray[np.str_]] = field(default_factory=dict)
