import os
import resource
import signal
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import gpuvoltex as gv
from gpuvoltex.cohort.checkpoint import Checkpoint
from tests.io import writers
from tests.volumes import smooth


@pytest.fixture(params=["t.csv", "t.parquet"])
def out(request, tmp_path):
    return tmp_path / "results" / request.param


def test_a_second_run_does_only_what_is_new_failed_or_changed(scans, out, computed):
    whole = scans[1].read_bytes()
    scans[1].write_bytes(b"damaged")
    with pytest.warns(gv.TextureWarning, match="1 failed"):
        gv.extract(scans[:4], "glcm", out=out)
    scans[1].write_bytes(whole)
    before = scans[3].stat()
    np.save(scans[3], np.load(scans[3])[::-1] ** 2)
    os.utime(scans[3], ns=(before.st_atime_ns, before.st_mtime_ns))
    computed.clear()
    table = gv.extract(scans[::-1], "glcm", out=out)
    assert computed == ["4.npy", "3.npy", "1.npy"]
    assert_frame_equal(table, gv.extract(scans[::-1], "glcm"))


def test_a_change_to_a_mask_a_detached_file_or_a_slice_is_noticed(tmp_path, computed):
    array = smooth((5, 6, 7)).astype(np.int16)
    sources = [
        writers.metaimage(tmp_path / "a.mhd", array.T),
        writers.series(tmp_path / "ct", array),
    ]
    mask = writers.nifti(tmp_path / "mask.nii", np.uint8(array.T > 20))
    expected = {
        None: ["a.mhd", "ct"],
        "a.zraw": ["a.mhd"],
        "ct/3": ["ct"],
        "mask.nii": ["a.mhd", "ct"],
    }
    for touched, names in expected.items():
        computed.clear()
        if touched:
            os.utime(tmp_path / touched, (1, 1))
        gv.extract(sources, "glcm", mask=mask, out=tmp_path / "t.csv")
        assert computed == names


def test_arrays_in_memory_are_known_by_their_content(out):
    first, second, third = (smooth((5, 5, 5), seed) for seed in range(3))
    gv.extract([first, second], "glcm", out=out)
    with pytest.raises(ValueError, match="other inputs"):
        gv.extract([third], "glcm", out=out)
    changed = [first, third]
    assert_frame_equal(gv.extract(changed, "glcm", out=out), gv.extract(changed, "glcm"))


def test_a_cohort_that_grows_gets_a_new_common_range(scans, out):
    gv.extract(scans[:2], "glcm", out=out, common_range="extremes")
    grown = gv.extract(scans, "glcm", out=out, common_range="extremes")
    assert_frame_equal(grown, gv.extract(scans, gv.GLCM3D(value_range=(0, 600))))


@pytest.mark.parametrize("keep_checkpoint", [True, False])
def test_other_work_is_neither_mixed_in_nor_replaced(scans, out, keep_checkpoint):
    first = gv.extract(scans[:2], "glcm", out=out)
    written = out.read_bytes()
    if not keep_checkpoint:
        out.with_name(f"{out.name}.checkpoint").unlink()
    with pytest.raises(ValueError, match="levels was 32 and is now 8"):
        gv.extract(scans[:2], gv.GLCM3D(levels=8), out=out)
    with pytest.raises(ValueError, match="other inputs"):
        gv.extract(scans[2:], "glcm", out=out)
    assert out.read_bytes() == written
    assert_frame_equal(gv.extract(scans[:2], "glcm", out=out), first)
    replaced = gv.extract(scans, gv.GLCM3D(levels=8), out=out, overwrite=True)
    assert_frame_equal(replaced, gv.extract(scans, gv.GLCM3D(levels=8)))


def test_a_file_that_is_not_ours_is_left_alone(scans, out):
    out.parent.mkdir()
    out.write_text("my thesis")
    with pytest.raises(ValueError, match="not written by gpuvoltex"):
        gv.extract(scans, "glcm", out=out)
    assert out.read_text() == "my thesis"
    assert list(out.parent.iterdir()) == [out]


def test_an_edited_table_and_foreign_side_files_are_left_alone(scans, tmp_path):
    gv.extract(scans, "glcm", out=tmp_path / "a.csv")
    with (tmp_path / "a.csv").open("a") as file:
        file.write("my note\n")
    (tmp_path / "b.csv.json").write_text("{}")
    sqlite3.connect(tmp_path / "c.csv.checkpoint").execute(
        "CREATE TABLE mine (x)"
    ).connection.close()
    (tmp_path / "d.csv").write_text(f"path\n{scans[0]}\n")
    for name, message in {
        "a": "changed since",
        "b": "not gpuvoltex's",
        "c": "move it away",
    }.items():
        with pytest.raises(ValueError, match=message):
            gv.extract(scans, "glcm", out=tmp_path / f"{name}.csv")
    with pytest.raises(ValueError, match="is the manifest"):
        gv.extract(tmp_path / "d.csv", "glcm", out=tmp_path / "d.csv", overwrite=True)


def _command(*arguments):
    return [sys.executable, "-m", "gpuvoltex", "extract", *map(str, arguments)]


def test_a_second_process_on_the_same_output_is_refused(scans, tmp_path):
    held = Checkpoint(tmp_path / "t.csv.checkpoint")
    held.commit()
    second = subprocess.run(
        _command(scans[0], "-o", tmp_path / "t.csv", "--overwrite"), capture_output=True, text=True
    )
    held.close()
    assert second.returncode == 2
    assert "another process" in second.stderr


@pytest.fixture
def cohort(tmp_path):
    (tmp_path / "cohort").mkdir()
    for number in range(300):
        np.save(
            tmp_path / "cohort" / f"{number}.npy",
            np.random.default_rng(number).integers(0, 99, (40,) * 3, "u1"),
        )
    return tmp_path / "cohort"


def test_kills_at_random_moments_lose_nothing(cohort, tmp_path):
    started = time.monotonic()
    subprocess.run(_command(cohort, "-o", tmp_path / "calm.csv"), check=True)
    whole_run = min(time.monotonic() - started, 6)
    for share in np.random.default_rng(0).uniform(0.1, 0.7, 20):
        with subprocess.Popen(_command(cohort, "-o", tmp_path / "t.csv")) as process:
            try:
                assert process.wait(share * whole_run) == 0
            except subprocess.TimeoutExpired:
                process.kill()
    subprocess.run(_command(cohort, "-o", tmp_path / "t.csv"), check=True)
    assert (tmp_path / "t.csv").read_bytes() == (tmp_path / "calm.csv").read_bytes()
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("room", [60_000, 150_000])
def test_a_full_disk_is_said_and_the_next_run_finishes(cohort, tmp_path, room):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    expected = gv.extract(cohort, "glcm")
    command = _command(cohort, "-d", "glcm", "-o", tmp_path / "t.csv")
    full = subprocess.run(command, preexec_fn=fill_disk, capture_output=True, text=True)
    assert full.returncode == 1
    assert "run the same command" in full.stderr
    assert not (tmp_path / "t.csv").exists()
    assert_frame_equal(gv.extract(cohort, "glcm", out=tmp_path / "t.csv"), expected)
