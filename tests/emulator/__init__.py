"""Runs the shipped kernels and launch code on the CPU, and is strict wherever a GPU is unforgiving.

It is for tests only, and says nothing about speed.
"""

import sys

from tests.emulator import cupy_standin, cupyx_standin


def install():
    """Put the stand-in where CuPy would be, and make the backend believe that there is a driver."""
    from gpuvoltex.backends.cuda import probe

    sys.modules["cupy"], sys.modules["cupyx"] = cupy_standin, cupyx_standin
    probe._driver_obstacle = lambda: None
    probe._first_launch.cache_clear()
