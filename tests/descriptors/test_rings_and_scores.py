"""`ring` and `normalize`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import distance_transform_edt

import gpuvoltex as gv
from tests.volumes import blob, smooth

SCAN, SPACING = smooth((12, 20, 22)) + 40, (2, 1, 0.8)
MASK = np.zeros(SCAN.shape, bool)
MASK[3:10, :12, 6:17] = True
MASK[3:6, 8:, 12:] = False


@pytest.mark.parametrize("ring", [(0, 3), (2, 4.5), (-2, 0), (-1, 2), (-3.3, -1)])
@pytest.mark.parametrize("kind", [gv.IBSITexture, gv.IGLCM3D])
def test_a_ring_is_the_shell_between_two_distances(ring, kind, backend):
    def within(distance, mask):
        if distance < 0:
            return distance_transform_edt(mask, SPACING) > -distance
        return distance_transform_edt(~mask, SPACING) <= distance

    masks = [MASK, MASK[::-1, ::-1] & (np.arange(22) < 15)]
    shells = [
        gv.Volume(SCAN, within(ring[1], own) & ~within(ring[0], own), SPACING) for own in masks
    ]
    found = kind(ring=ring, levels=6, backend=backend).transform(
        [gv.Volume(SCAN, own, SPACING) for own in masks]
    )
    assert_array_equal(found, kind(levels=6, backend=backend).transform(shells))


def test_a_ring_of_a_file_is_found_after_resampling(tmp_path):
    volume = gv.Volume(SCAN, MASK, SPACING)
    gv.write(tmp_path / "a.nii", SCAN, volume)
    gv.write(tmp_path / "m.nii", MASK.astype(np.uint8), volume)
    descriptor = gv.IBSITexture(ring=(0, 4), resample=1.5, filters="original,log:1")
    table = gv.extract(tmp_path / "a.nii", descriptor, mask=tmp_path / "m.nii")
    assert_allclose(table[descriptor.get_feature_names_out()], descriptor.transform([volume]))


def test_a_ring_needs_a_mask_and_may_be_empty():
    with pytest.raises(ValueError, match="it has no mask"):
        gv.GLCM3D(ring=(0, 2)).transform([SCAN])
    with pytest.warns(gv.TextureWarning, match="no voxel lies in its ring"):
        assert np.isnan(gv.GLCM3D(ring=(0, 0.5)).transform([gv.Volume(SCAN, MASK, SPACING)])).all()


@pytest.mark.parametrize("resample", [None, 1.5])
@pytest.mark.parametrize("normalize", ["zscore", "zscore-region"])
def test_z_scores_undo_any_gain_and_offset(normalize, resample, backend):
    descriptor = gv.IBSITexture(
        bin_width=0.21, resample=resample, normalize=normalize, backend=backend
    )
    found = descriptor.transform(
        [gv.Volume(SCAN * gain + 7 * gain, MASK, SPACING) for gain in (1, 300)]
    )
    row = dict(zip(descriptor.get_feature_names_out(), found[1], strict=True))
    if normalize == "zscore-region":
        assert (row["stat_mean"], row["stat_var"]) == pytest.approx((0, 1), abs=1e-9)
    else:
        scores = gv.Volume((SCAN - SCAN.mean()) / SCAN.std(), MASK, SPACING)
        assert_allclose(
            found[1], descriptor.set_params(normalize=None).transform([scores])[0], atol=1e-8
        )


def test_labels_and_patches_take_the_whole_scans_scores():
    holed = np.where(blob(SCAN.shape) | MASK, SCAN, np.nan)
    scores = (holed - np.nanmean(holed)) / np.nanstd(holed)
    for options in {}, {"patch": 12}:
        found, expected = (
            gv.extract(
                gv.Volume(own, MASK * (1 + (np.arange(22) > 10))),
                gv.IBSITexture(families="stats", normalize=way),
                **options,
            ).filter(like="stat_")
            for own, way in ((holed, "zscore"), (scores, None))
        )
        assert_allclose(found, expected, atol=1e-9)
