import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpuvoltex as gv
from tests.volumes import blob

SHAPE = 24, 40, 48


def planted(seed, spacing=(1, 1, 1)):
    """Three textures of one mean, of which two also share their variance."""
    random = np.random.default_rng(seed)
    fine, coarse = random.normal(size=SHAPE), ndimage.gaussian_filter(random.normal(size=SHAPE), 1)
    truth = np.broadcast_to((np.arange(48) // 16 + seed) % 3, SHAPE)
    mask = ((np.indices(SHAPE).T / SHAPE - 0.5) ** 4).sum(axis=-1).T < 0.47**4
    return gv.Volume(
        np.choose(truth, [fine, coarse / coarse.std(), fine / 4]), mask, spacing
    ), truth


def assert_no_habitat_is_the_rim(mask, spacing):
    noise = gv.Volume(np.random.default_rng(0).normal(size=mask.shape), mask, spacing)
    names = ["entropy", "contrast", "energy", "stat_mean"]
    (labels,) = gv.Habitats(4, features=names).fit([noise]).predict([noise])
    rim = mask & ~ndimage.binary_erosion(mask, np.ones((3, 3, 3)))
    assert_array_equal(labels > 0, mask)
    shares, of_the_rim = (np.bincount(labels[own])[1:] / own.sum() for own in (mask, rim))
    assert np.all(of_the_rim < 1.5 * shares)


def test_on_noise_no_habitat_is_the_rim():
    assert_no_habitat_is_the_rim(planted(0)[0].mask, (1, 1, 1))


def test_nor_in_a_real_mask(data):
    folder = data / "ibsi1_ct_phantom/nifti"
    scan = gv.read(folder / "image/phantom.nii.gz", folder / "mask/mask.nii.gz")
    assert_no_habitat_is_the_rim(scan.mask > 0, scan.spacing)


@pytest.mark.parametrize("settings", [{}, {"resample": 0.9, "interpolation": "cubic"}])
def test_planted_textures_are_found_in_new_scans_too(settings, tmp_path):
    model = gv.Habitats(3, **settings).fit([planted(n)[0] for n in range(2)])
    gv.save(model, tmp_path / "habitats.gvx")
    volume, truth = planted(2)
    (labels,) = gv.load(tmp_path / "habitats.gvx").predict([volume])
    counts = pandas.crosstab(labels[volume.mask], truth[volume.mask])
    assert list(counts.index) == [1, 2, 3] and counts.idxmax().is_unique
    assert counts.max().sum() / volume.mask.sum() > 0.9
    assert_array_equal(labels, model.predict([volume])[0])
    assert_allclose(model.transform([volume])[0], counts.sum(axis=1) / volume.mask.sum())


def test_images_and_voxels_that_are_left_out():
    image = planted(0)[0].array[0].copy()
    image[0, 0] = np.nan
    (labels,) = gv.Habitats(2, resegment=(-2.5, 2.5), radius=1).fit([image]).predict([image])
    assert_array_equal(labels > 0, abs(image) <= 2.5)


@pytest.mark.parametrize(
    ("volume", "message"),
    [
        (gv.Volume(np.random.default_rng(0).random((4, 9, 9)), blob((4, 9, 9))), "no whole window"),
        (np.ones((8, 8, 8)), "every voxel of the regions is 1"),
        (np.random.default_rng(0).random((5, 5, 6)), "too few for 3 habitats"),
    ],
)
def test_what_has_no_habitats_is_refused(volume, message):
    with pytest.raises(ValueError, match=message):
        gv.Habitats().fit([volume])


def test_the_command(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(2):
        volume = planted(n)[0]
        gv.write(f"p{n}.nii.gz", volume.array, volume)
        gv.write(f"p{n}_mask.nii.gz", volume.mask, volume)
    assert run("habitats", ".", "-k", 2, "-o", "out").status == 0
    shares, labels = pandas.read_csv("out/shares.csv"), gv.read("out/p1_habitats.nii.gz").array
    assert shares.habitat_2_share[1] == pytest.approx((labels == 2).sum() / volume.mask.sum())
    assert run("habitats", ".", "--model", "out/habitats.gvx", "-o", "again").status == 0
    assert pandas.read_csv("again/shares.csv").equals(shares)
    assert "exists" in run("habitats", ".", "-o", "out").err
