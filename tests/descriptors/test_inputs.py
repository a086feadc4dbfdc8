"""What `transform` takes, and what it refuses."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from tests.volumes import smooth

VOLUME = smooth((6, 7, 8))
LABELS = np.zeros(VOLUME.shape, int)
LABELS[:3], LABELS[3:5], LABELS[5] = 2, 7, 4_000_000


def test_arrays_paths_and_volumes_mix(tmp_path):
    np.save(tmp_path / "a.npy", VOLUME)
    samples = [
        VOLUME,
        tmp_path / "a.npy",
        str(tmp_path / "a.npy"),
        gv.Volume(VOLUME),
        VOLUME.tolist(),
    ]
    rows = gv.GLCM3D().transform(samples)
    assert rows.dtype == np.float64
    assert_array_equal(rows, gv.GLCM3D().transform(np.array([VOLUME] * 5)))
    assert_array_equal(gv.GLCM3D().transform(iter(samples)), rows)
    assert_array_equal(gv.GLCM3D().transform(np.array([str(tmp_path / "a.npy")])), rows[:1])


def test_mask_label_picks_or_merges():
    chosen = [gv.Volume(VOLUME, LABELS, mask_label=label) for label in (7, [2, 4_000_000])]
    masked = [gv.Volume(VOLUME, LABELS == 7), gv.Volume(VOLUME, (LABELS != 7) * 254.99995)]
    assert_array_equal(gv.IGLCM3D().transform(chosen), gv.IGLCM3D().transform(masked))


@pytest.mark.parametrize("single", [VOLUME, gv.Volume(VOLUME), "scan.nii"])
def test_a_single_sample_is_refused_with_the_fix(single):
    with pytest.raises(ValueError, match="in a list"):
        gv.GLCM3D().transform(single)


@pytest.mark.parametrize(
    ("sample", "error", "cause"),
    [
        (gv.Volume(VOLUME, LABELS * 0), ValueError, "mask is empty"),
        (gv.Volume(VOLUME, LABELS[1:]), ValueError, r"shape \(5, 7, 8\)"),
        (gv.Volume(VOLUME, LABELS), ValueError, "labels 2, 7, 4000000; choose one"),
        (gv.Volume(VOLUME, LABELS, mask_label=3), ValueError, "no label 3"),
        (gv.Volume(VOLUME, mask_label=3), ValueError, "no mask"),
        (gv.Volume(VOLUME, VOLUME / 120), ValueError, "not whole labels"),
        (gv.Volume(VOLUME, spacing=(1, 1)), ValueError, "spacing"),
        (np.where(LABELS == 7, -np.inf, VOLUME), ValueError, "infinite"),
        (VOLUME * np.nan, ValueError, "whole region is NaN"),
        (VOLUME[None], ValueError, "axes"),
        (VOLUME[:0], ValueError, "no voxels"),
        (VOLUME + 0j, TypeError, "complex"),
        (VOLUME.astype(object), TypeError, "object"),
        (None, TypeError, "real numbers"),
    ],
)
def test_a_bad_sample_is_named_with_its_cause(backend, sample, error, cause):
    with pytest.raises(error, match=f"^sample 2: .*{cause}"):
        gv.GLCM3D(backend=backend).transform([VOLUME, VOLUME, sample, VOLUME])


@pytest.mark.parametrize(
    "settings",
    [
        {"levels": 2000},
        {"distances": ()},
        {"distances": (1, 1)},
        {"radii": (1.5,)},
        {"planes": ("zz",)},
        {"noise_sigma": -1},
        {"profile": "best"},
        {"denoiser": "other"},
        {"value_range": (1, 0)},
        {"percentiles": 5},
        {"backend": "gpu"},
        {"output": "torch"},
        {"max_memory": "lots"},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        gv.FusedTexture(**settings).transform([VOLUME])


def test_lbp2d_needs_one_depth():
    with pytest.raises(ValueError, match="sample 1: it has 5 slices"):
        gv.LBP2D().transform([VOLUME, VOLUME[1:]])
    with pytest.raises(ValueError, match="columns for 6"):
        gv.LBP2D().fit([VOLUME]).transform([VOLUME[1:]])


def test_mixed_voxel_sizes_give_one_warning():
    samples = [gv.Volume(VOLUME, spacing=(z, 1, 1)) for z in (3, 6, 3.0001)]
    with pytest.warns(gv.TextureWarning, match=r"\(3 x 1 x 1, 6 x 1 x 1 mm.*resample") as caught:
        gv.GLCM3D().transform(samples)
    assert len(caught) == 1
    gv.GLCM3D().transform(samples[::2])
