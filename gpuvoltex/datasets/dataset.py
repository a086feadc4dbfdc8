"""Volumes with their classes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Dataset:
    volumes: Any
    """What a descriptor's `transform` takes."""
    labels: NDArray[np.str_]
    columns: dict[str, NDArray[np.str_]] = field(default_factory=dict)
    """Whatever else is known of each volume, such as its distortion."""
