"""One job as gpuvoltex does it, as its peers do, and the test that they did the same thing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from benchmarks.peers import Array


@dataclass(frozen=True)
class Contest:
    data: Array
    ours: Callable[[Any, str], Any]
    """Takes `data`, on the host or on the device, and a backend."""
    rivals: dict[str, Callable[[], Any]] = field(default_factory=dict)
    check: Callable[[Any, Any], None] = assert_array_equal
    """Raises unless a rival's result agrees with ours."""
    backends_agree: Callable[[Any, Any], None] = assert_array_equal


def describing(descriptor: Any, mask: Array | None, **settings: Any) -> Callable[[Any, str], Array]:
    def run(volumes: Any, backend: str) -> Array:
        samples = volumes if mask is None else [gv.Volume(volume, mask) for volume in volumes]
        return descriptor(backend=backend, **settings).transform(samples)

    return run


def inside_of(volumes: Array, mask: Array | None) -> Array:
    return np.ones(volumes.shape[1:], np.uint8) if mask is None else mask.view(np.uint8)


def same_measures(ours: Array, theirs: list[Array]) -> None:
    """Those that do not depend on whether levels are numbered from 0 or from 1."""
    names = "energy", "contrast", "homogeneity", "entropy", "difference_entropy"
    shared = ours.reshape(len(ours), 2, -1)[..., [gv.HARALICK.index(name) for name in names]]
    assert_allclose(shared, np.array(theirs)[..., [0, 1, 4, 8, 10]], atol=1e-9)
