"""No rerun, kill or odd input loses a result or leaves a scan behind."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from pyarrow import parquet
from sklearn.pipeline import make_pipeline

import gpuvoltex as gv
from gpuvoltex.core import limits
from tests.volumes import blob, smooth


@pytest.fixture(autouse=True)
def _study(scans, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.csv").write_text("\n".join(["path", *(f"scans/{scan.name}" for scan in scans)]))


@pytest.fixture(params=["t.csv", "t.parquet"])
def out(request, tmp_path):
    return tmp_path / request.param


def unmount(folder="scans"):
    Path(folder).rename("away")
    Path(folder).mkdir()


@pytest.mark.parametrize("common_range", [None, "extremes"])
def test_finished_rows_are_kept_while_their_disk_is_away(out, common_range):
    first = gv.extract("m.csv", "glcm", out=out, common_range=common_range)
    unmount()
    for _ in range(2):
        with pytest.warns(gv.TextureWarning, match="finished rows are kept"):
            assert_frame_equal(
                gv.extract("m.csv", "glcm", out=out, common_range=common_range), first
            )


@pytest.mark.parametrize("source", ["m.csv", ["scans", "near.npy"]])
@pytest.mark.parametrize("trouble", ["no checkpoint", "a new release"])
def test_a_table_that_cannot_be_made_again_is_left_as_it_is(out, source, trouble, monkeypatch):
    shutil.copy("scans/0.npy", "near.npy")
    gv.extract(source, "glcm", out=out)
    written = out.read_bytes()
    unmount()
    if trouble == "no checkpoint":
        Path(f"{out}.checkpoint").unlink()
    else:
        monkeypatch.setattr(gv, "__version__", "99")
    with pytest.raises(ValueError, match="cannot be reached now"):
        gv.extract(source, "glcm", out=out)
    assert out.read_bytes() == written


def test_a_scan_that_was_deleted_from_its_folder_loses_its_row(out):
    gv.extract("scans", "glcm", out=out)
    Path("scans/2.npy").unlink()
    assert len(gv.extract("scans", "glcm", out=out)) == 4


def test_resuming_from_another_folder(out, computed, monkeypatch):
    first = gv.extract("m.csv", "glcm", out=out)
    Path("below").mkdir()
    monkeypatch.chdir("below")
    computed.clear()
    assert_frame_equal(gv.extract("../m.csv", "glcm", out=f"../{out.name}"), first)
    assert computed == []


def test_a_moved_study_is_told_from_another_with_the_same_names(out, tmp_path_factory, monkeypatch):
    first = gv.extract("m.csv", "glcm", out=out)
    for changed in (False, True):
        monkeypatch.chdir(shutil.copytree(out.parent, tmp_path_factory.mktemp("moved") / "study"))
        if not changed:
            assert_frame_equal(gv.extract("m.csv", "glcm", out=out.name), first)
            continue
        np.save("scans/0.npy", smooth((9, 9, 9), 77, 0.3))
        with pytest.raises(ValueError, match="other inputs"):
            gv.extract("m.csv", "glcm", out=out.name)


@pytest.mark.parametrize(
    "edit", [lambda t: t.append_column("grade", [list("abcde")]), lambda t: t.slice(1)]
)
def test_an_edited_parquet_table_is_left_alone(edit):
    gv.extract("m.csv", "glcm", out="t.parquet")
    parquet.write_table(edit(parquet.read_table("t.parquet")), "t.parquet")
    with pytest.raises(ValueError, match="changed since"):
        gv.extract("m.csv", "glcm", out="t.parquet")


_KILLED_WHILE_STREAMING = """
import os, sys, gpuvoltex as gv
from gpuvoltex.engine.plan import Plan
Plan.checked = lambda *_: os.killpg(0, int(sys.argv[1]))
gv.extract(["large.nii"] * 3, "glcm", max_memory="1MB")
"""


@pytest.mark.parametrize("kill", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_leaves_no_scratch_file(tmp_path, kill):
    gv.write("large.nii", smooth((40, 50, 50)))
    Path("scratch").mkdir()
    command = [sys.executable, "-c", _KILLED_WHILE_STREAMING, str(kill.value)]
    environment = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    assert subprocess.run(command, env=environment, start_new_session=True).returncode == -kill
    assert not list(Path("scratch").iterdir())


def test_a_scratch_file_reaches_the_parent_with_no_name_to_open():
    volume, labels = smooth((40, 50, 50)), 1 + blob((40, 50, 50)).astype(np.int16)
    gv.write("large.nii", volume)
    gv.write("labels.nii", labels)
    streamed = gv.extract("large.nii", "glcm", mask="labels.nii", max_memory="1MB")
    assert_frame_equal(streamed, gv.extract("large.nii", "glcm", mask="labels.nii"))
    assert isinstance(gv.read("large.nii", max_memory="1MB").array, np.memmap)
    assert gv.read("large.nii", max_memory="1MB").array.filename is None


@pytest.mark.parametrize(
    ("own", "files", "slurm", "memory", "cores"),
    [
        (
            "0::/a/b",
            {"a/memory.max": "3000000", "a/b/memory.max": "max", "cpu.max": "250 100"},
            {},
            3e6,
            3,
        ),
        (
            "4:memory:/docker/x\n3:cpu,cpuacct:/docker/x",
            {
                "memory/memory.limit_in_bytes": "5000000",
                "cpu/cpu.cfs_quota_us": "400",
                "cpu/cpu.cfs_period_us": "100",
            },
            {},
            5e6,
            4,
        ),
        ("0::/", {"cpu.max": "max 100"}, {"MEM_PER_CPU": "3", "CPUS_PER_TASK": "2"}, 6 * 2**20, 2),
    ],
)
def test_the_defaults_follow_a_containers_or_a_jobs_limits(
    monkeypatch, own, files, slurm, memory, cores
):
    for name, text in {**files, "own": own}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setattr(limits, "_CONTROL_GROUPS", Path())
    monkeypatch.setattr(limits, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(limits, "_core_quota", limits._core_quota.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (limits.memory_limit.__wrapped__(), limits.core_limit()) == (memory, cores)


def test_the_home_of_an_unknown_user_is_a_failed_row():
    Path("m.csv").write_text("path\n~olduser/x.nii\nscans/0.npy")
    with pytest.warns(gv.TextureWarning, match="1 failed"):
        assert gv.extract("m.csv", "glcm").extraction_status.str[:7].tolist() == ["No such", "ok"]


def test_open_ends_and_sets_are_stored_as_valid_json(scans):
    def strictly(text):
        return json.loads(text, parse_constant=pytest.fail)

    descriptor = gv.IBSITexture(resegment=(0, np.inf), families={"stats", "glcm"})
    table = gv.extract(scans, descriptor, out="t.csv")
    settings = strictly(Path("t.csv.json").read_text())["gpuvoltex"]["settings"]
    assert (settings["resegment"], settings["families"]) == ([0, None], ["glcm", "stats"])
    model = make_pipeline(descriptor, gv.classifier("knn")).fit(scans, list("aabbb"))
    gv.save(model, "m.gvx")
    strictly(np.load("m.gvx")["model.json"])
    assert_array_equal(gv.load("m.gvx")[0].transform(scans), table.iloc[:, -68:])


@pytest.mark.parametrize("count", [1, 2, 9])
def test_labels_past_63_bits_keep_their_ids(out, count):
    ids = [*[7] * (count > 1), *range(2**64 - count, 2**64)]
    np.save("scan.npy", smooth((4, 5, 4 * len(ids))))
    np.save("labels.npy", np.broadcast_to(np.array(ids, np.uint64).repeat(4), (4, 5, 4 * len(ids))))
    table = gv.extract("scan.npy", "glcm", mask="labels.npy", out=out)
    stored = pd.read_csv(out) if out.suffix == ".csv" else pd.read_parquet(out)
    assert table.mask_label.tolist() == stored.mask_label.tolist() == ids
    assert (
        gv.extract("scan.npy", "glcm", mask="labels.npy", mask_label=ids[-1]).mask_label[0]
        == ids[-1]
    )


def test_workers_of_another_version_are_refused(monkeypatch):
    distributed = pytest.importorskip("distributed")
    with distributed.Client(n_workers=1, dashboard_address=None, host="127.0.0.1") as client:
        real = gv.__version__
        monkeypatch.setattr(gv, "__version__", "9.9")
        with pytest.raises(ValueError, match=f"has gpuvoltex {real}, and the client has 9.9"):
            gv.extract("m.csv", "glcm", client=client)
