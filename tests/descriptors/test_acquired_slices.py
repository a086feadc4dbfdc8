"""What is documented as within slices follows the slices as they were acquired."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from tests.volumes import blob, smooth

SLICES, MASK = smooth((5, 14, 16)), blob((5, 14, 16))


@pytest.mark.parametrize("axis", [1, 2], ids=["coronal", "sagittal"])
@pytest.mark.parametrize("depth", [1, 5])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (gv.GLCM3D, {"planes": "xy"}),
        (gv.LBP2D, {}),
        (gv.FusedTexture, {"planes": "xy"}),
        (gv.GLCM3D, {"resample": (None, 1, 1)}),
    ],
)
def test_any_orientation_gives_the_axial_features(backend, axis, depth, kind, settings):
    spacing = [5, 0.5, 0.5] if depth > 1 else [0.5] * 3
    axial = gv.Volume(SLICES[:depth], MASK[:depth], tuple(spacing))
    spacing.insert(axis, spacing.pop(0))
    turned = gv.Volume(
        np.moveaxis(axial.array, 0, axis), np.moveaxis(axial.mask, 0, axis), tuple(spacing)
    )
    descriptor = kind(backend=backend, **settings)
    assert_allclose(descriptor.transform([turned]), descriptor.transform([axial]), rtol=1e-9)


def test_slices_that_are_not_much_thicker_lie_across_z():
    within = gv.GLCM3D(planes="xy")
    assert_array_equal(*within.transform([SLICES, gv.Volume(SLICES, spacing=(1, 1.4, 1))]))


def test_an_axis_within_a_fifth_of_a_percent_is_left_alone():
    resampling = gv.GLCM3D(resample=(3, 1, 1))
    exact, near, far = resampling.transform(
        [gv.Volume(SLICES, spacing=(z, 1, 1)) for z in (3, 3.001, 3.01)]
    )
    assert_array_equal(near, exact)
    assert not np.allclose(far, exact)
