"""Many labels in one pass give the rows of a run on each alone."""

import warnings
import weakref

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy import ndimage

import gpuvoltex as gv
from gpuvoltex.core import paging
from gpuvoltex.engine.run import describe
from gpuvoltex.regions.labels import regions_by_label
from gpuvoltex.regions.scans import Scan
from tests.volumes import smooth

SHAPE = 13, 22, 27
VOLUME = (smooth(SHAPE) + np.random.default_rng(0).random(SHAPE)).astype(np.float32)


def cells(count, shape=SHAPE):
    """They touch each other and the faces, have ids in the millions, and one is a lone voxel."""
    rng, seeds = np.random.default_rng(1), np.zeros(shape, np.uint32)
    seeds.flat[rng.choice(seeds.size, count, replace=False)] = rng.choice(4 * 10**9, count) + 2
    far, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    labels = seeds[tuple(nearest)] * (far < 5)
    labels[-1, -1, -1] = 1
    return labels


def _tree():
    return gv.TreeLBP3D(max_leaves=16, radii=(1, 2)).fit([VOLUME, VOLUME.T], [0, 1])


DESCRIPTORS = {
    "glcm": lambda: gv.GLCM3D(levels=8),
    "iglcm": lambda: gv.IGLCM3D(percentiles=(5, 95)),
    "fused": lambda: gv.FusedTexture(radii=[1]),
    "lbp2d": gv.LBP2D,
    "tree": _tree,
    "ibsi": lambda: gv.IBSITexture(bin_width=4),
    "resegmented": lambda: gv.IBSITexture(round_values=True, resegment=(40, 80), outliers=2),
    "resampled": lambda: gv.IBSITexture(resample=1.3, interpolation="cubic"),
}


def assert_each_as_alone(volume, labels, descriptor, source=None):
    with warnings.catch_warnings(action="ignore", category=gv.TextureWarning):
        together = gv.extract(source or gv.Volume(volume, labels, (1, 1, 1)), descriptor)
        ids = np.unique(labels)[1:].tolist()
        alone = [
            gv.extract(gv.Volume(volume, labels * (labels == n), (1, 1, 1)), descriptor)
            for n in ids
        ]
    assert together.mask_label.tolist() == ids
    for number, row in enumerate(alone):
        columns = row.columns[1:]
        found = together.loc[[number], columns].reset_index(drop=True)
        assert_frame_equal(found, row[columns], check_exact=True)
    return together


@pytest.mark.parametrize("name", DESCRIPTORS)
def test_a_labels_row_is_that_of_the_label_alone(name):
    table = assert_each_as_alone(VOLUME, cells(14), DESCRIPTORS[name]())
    assert np.isfinite(table.iloc[1:, 12:].to_numpy()).any(axis=1).all()


def test_nan_and_infinity_cost_only_the_labels_that_meet_them():
    volume, labels = VOLUME.copy(), cells(14)
    volume[6, 10, ::3], volume[2, 3, 4] = np.nan, np.inf
    table = assert_each_as_alone(volume, labels, gv.GLCM3D())
    assert 0 < table.extraction_status.str.contains("infinite").sum() < 4


@pytest.mark.parametrize("on_disk", [False, True])
def test_from_files(on_disk, tmp_path, monkeypatch):
    monkeypatch.setattr(paging, "PIECE_VOXELS", 2000)
    like, labels = gv.Volume(VOLUME, spacing=(1, 1, 1)), cells(10)
    gv.write(tmp_path / "scan.nii.gz", VOLUME, like)
    gv.write(tmp_path / "cells.nii.gz", labels, like)
    (tmp_path / "m.csv").write_text("path,mask\nscan.nii.gz,cells.nii.gz\n")
    descriptor = gv.IGLCM3D(levels=8, max_memory="300kB" if on_disk else None)
    assert_each_as_alone(VOLUME, labels, descriptor, tmp_path / "m.csv")


@pytest.mark.cuda
@pytest.mark.parametrize("resident", [False, True])
def test_on_a_gpu(resident, cupy):
    labels = cells(8)
    descriptor = gv.IBSITexture(levels=4, families=["glrlm", "gldzm", "stats"])
    expected = gv.extract(gv.Volume(VOLUME, labels), descriptor)
    arrays = map(cupy.asarray if resident else np.asarray, (VOLUME, labels))
    assert_frame_equal(
        gv.extract(gv.Volume(*arrays), descriptor.set_params(backend="cuda")), expected
    )


@pytest.mark.cuda
def test_the_volume_goes_to_the_gpu_once_and_its_labels_share_launches(warm_costs):
    z, y, x = np.indices((6, 30, 30))
    labels = (1 + z // 3 * 100 + y // 3 * 10 + x // 3).astype(np.uint8)
    volume = np.random.default_rng(0).random(labels.shape)
    descriptor = gv.IBSITexture(families="histogram", backend="cuda")
    narrow, wide = (
        warm_costs(lambda values=values: gv.extract(gv.Volume(values, labels), descriptor))
        for values in (volume.astype(np.float32), volume)
    )
    assert wide.kernels["value_stats"].launches == 1
    # The tables cost the same for both types, so the difference shows how often a voxel was sent.
    assert wide.upload_bytes - narrow.upload_bytes == 4 * volume.size


def test_scans_of_small_labels_do_not_pile_up(threads):
    threads(1)
    labels, plan, alive = np.zeros((64, 64, 64), np.uint8), gv.GLCM3D().plan(), []
    labels[::63, ::63, ::63] = np.arange(1, 9).reshape(2, 2, 2)

    def regions():
        for _ in range(30):
            scan = Scan.checked(gv.Volume(labels + 1, labels), "scan")
            alive.append(weakref.ref(scan.values))
            yield from regions_by_label(scan, plan.reach.margin(scan))

    assert max(sum(ref() is not None for ref in alive) for _ in describe([plan], regions())) < 10
