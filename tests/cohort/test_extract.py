import csv
import json
import os
import signal

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from pyarrow import parquet

import gpuvoltex as gv
from gpuvoltex.cohort import jobs, readers, sources
from gpuvoltex.core import paging
from tests.io import writers
from tests.volumes import smooth

GLCM = gv.GLCM3D()
FEATURES = list(GLCM.get_feature_names_out())


def test_the_table_has_the_facts_then_the_features_of_transform(scans):
    table = gv.extract(scans[::-1], GLCM)
    assert " ".join(list(table)[:16]) == (
        "path mask_label extraction_status extraction_cautions extraction_settings"
        " extraction_checksum stray_count voxel_count centroid_z centroid_y centroid_x spacing_z"
        " spacing_y spacing_x lo hi"
    )
    assert list(table.path) == list(map(str, scans[::-1]))
    assert_array_equal(table[FEATURES], GLCM.transform(scans[::-1]))
    assert table.iloc[0, [2, 6, 7, 8, 9, 10]].tolist() == ["ok", 0, 990, 4, 4.5, 5]
    assert table.hi.tolist() == [600, 480, 360, 240, 120]


def test_each_label_gets_the_row_of_a_run_on_it_alone(backend):
    volume, labels = smooth((12, 20, 22)), np.zeros((12, 20, 22), np.int32)
    labels[:, :10], labels[:, 10:, 11:], labels[3, 15, 4] = 5_000_000, 2, 9
    descriptor = gv.IGLCM3D(backend=backend)
    table = gv.extract(gv.Volume(volume, labels, spacing=(3, 2, 1)), descriptor)
    assert table.mask_label.tolist() == [2, 9, 5_000_000]
    assert table.extraction_status.tolist() == [
        "ok",
        "the region has no pair of voxels at distance 1, 2",
        "ok",
    ]
    alone = descriptor.transform([gv.Volume(volume, labels == n) for n in (2, 5_000_000)])
    assert_array_equal(table.iloc[[0, 2], 16:], alone)
    assert table.iloc[1, 7:14].tolist() == [1, 3, 15, 4, 3, 2, 1]


def test_bad_inputs_become_rows_and_the_rest_goes_on(scans):
    scans[1].write_bytes(scans[1].read_bytes()[:300])
    np.save(scans[2], np.full((9, 10, 11), np.inf))
    scans[3].unlink()
    with pytest.warns(gv.TextureWarning, match="3 failed"):
        table = gv.extract(scans, GLCM)
    assert [status == "ok" for status in table.extraction_status] == [
        True,
        False,
        False,
        False,
        True,
    ]
    assert "infinite" in table.extraction_status[2]
    assert "No such file" in table.extraction_status[3]
    assert table[FEATURES].isna().all(axis=1).tolist() == [False, True, True, True, False]
    assert_array_equal(table.loc[[0, 4], FEATURES], GLCM.transform([scans[0], scans[4]]))


class Crashing(jobs.Job):
    def load(self, reading):
        if self.source.name == "2.npy":
            os.kill(os.getpid(), signal.SIGKILL)
        return super().load(reading)


def test_a_file_that_kills_its_reader_costs_only_its_row(scans, monkeypatch):
    monkeypatch.setattr(sources, "Job", Crashing)
    with pytest.warns(gv.TextureWarning, match="killed the reader"):
        table = gv.extract(scans, GLCM)
    assert (table.extraction_status == "ok").tolist() == [True, True, False, True, True]


def test_a_reader_that_died_while_idle_costs_nothing(scans):
    gv.extract(scans, GLCM)
    for child in readers._idle.queue:
        child.process.kill()
    assert set(gv.extract(scans, GLCM).extraction_status) == {"ok"}


def test_a_folder_is_searched_for_every_kind_of_volume(tmp_path):
    array = smooth((5, 6, 7)).astype(np.int16)
    writers.series(tmp_path / "b" / "ct", array)
    writers.metaimage(tmp_path / "a.mhd", array.T)
    (tmp_path / "c").mkdir()
    for z in range(5):
        tifffile.imwrite(tmp_path / "c" / f"{z}.tif", array[z])
    for name in ("d.tif", "e.tif"):
        tifffile.imwrite(tmp_path / name, array)
    (tmp_path / "notes.txt").write_text("stray")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    table = gv.extract(tmp_path, GLCM)
    assert [os.path.relpath(path, tmp_path) for path in table.path] == [
        "a.mhd",
        "d.tif",
        "e.tif",
        "b/ct",
        "c",
    ]
    assert_array_equal(table[FEATURES], GLCM.transform([array] * 5))


def test_csv_and_parquet_hold_the_frame_and_its_provenance(scans, tmp_path):
    descriptor = gv.GLCM3D(levels=np.int64(8), value_range=(0, 500))
    frames = [
        gv.extract(scans, descriptor, out=tmp_path / f"t.{kind}") for kind in ("csv", "parquet")
    ]
    from_csv = pd.read_csv(tmp_path / "t.csv", engine="pyarrow")
    for frame in (from_csv, pd.read_parquet(tmp_path / "t.parquet"), frames[1]):
        assert list(frame) == list(frames[0])
        assert_array_equal(frame[FEATURES], frames[0][FEATURES])
    beside = json.loads((tmp_path / "t.csv.json").read_text())["gpuvoltex"]
    assert beside == json.loads(parquet.read_schema(tmp_path / "t.parquet").metadata[b"gpuvoltex"])
    assert beside == frames[0].attrs["gpuvoltex"]
    assert (beside["format_version"], beside["version"]) == (2, gv.__version__)
    assert {"descriptor": "glcm", "levels": 8, "backend": "numpy"}.items() <= beside[
        "settings"
    ].items()


def test_text_that_a_spreadsheet_would_run_stays_text(scans, tmp_path):
    ids = ["=1+1", "@x", "-5", "+cmd|' /C calc'!A0", "007"]
    with (tmp_path / "m.csv").open("w") as file:
        csv.writer(file).writerows([["path", "=id"], *zip(scans, ids, strict=True)])
    assert gv.extract(tmp_path / "m.csv", GLCM, out=tmp_path / "t.csv")["=id"].tolist() == ids
    written = pd.read_csv(tmp_path / "t.csv", dtype=str)["'=id"].tolist()
    assert written == ["'=1+1", "'@x", "-5", "'" + ids[3], "007"]


def test_a_common_range_of_extremes_or_percentiles(scans):
    table = gv.extract(scans, GLCM, common_range="extremes")
    assert_frame_equal(table, gv.extract(scans, gv.GLCM3D(value_range=(0, 600))))
    table = gv.extract(scans, GLCM, common_range=(2, 99))
    pooled = np.concatenate([np.load(path).ravel() for path in scans])
    assert table.lo.nunique() == table.hi.nunique() == 1
    assert_allclose(
        [(pooled <= table.lo[0]).mean(), (pooled <= table.hi[0]).mean()], [0.02, 0.99], atol=0.003
    )
    assert GLCM.value_range is None
    with pytest.raises(ValueError, match="leave out"):
        gv.extract(scans, gv.GLCM3D(percentiles=(1, 99)), common_range="extremes")


def test_mixed_voxel_sizes_give_one_warning(tmp_path):
    for thickness in (3, 6):
        writers.nifti(
            tmp_path / f"{thickness}.nii", smooth((6, 6, 6)), np.diag([1, 1, thickness, 1.0])
        )
    with pytest.warns(gv.TextureWarning, match="3 x 1 x 1, 6 x 1 x 1.*resample") as caught:
        gv.extract(tmp_path, GLCM)
    assert len(caught) == 1


def test_lbp2d_takes_its_columns_from_the_first_volume():
    with pytest.warns(gv.TextureWarning, match="sample 1: it has 4 slices"):
        table = gv.extract([smooth((3, 5, 5)), smooth((4, 5, 5))], "lbp2d")
    assert table.columns[-1] == "lbp_z2_8"


def test_a_streamed_file_and_mask_give_the_row_of_whole_ones(tmp_path):
    array = np.random.default_rng(0).integers(0, 200, (140, 256, 256), np.uint8)
    assert array.size > paging.PIECE_VOXELS
    tifffile.imwrite(tmp_path / "a.tif", array, compression="zlib", compressionargs={"level": 1})
    np.save(tmp_path / "mask.npy", array > 9)
    settings = {"descriptor": gv.FusedTexture(noise_sigma=0), "mask": tmp_path / "mask.npy"}
    whole = gv.extract(tmp_path / "a.tif", **settings)
    assert_frame_equal(
        gv.extract(tmp_path / "a.tif", **settings, max_memory="100MB"), whole, check_exact=True
    )
