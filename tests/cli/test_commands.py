import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from tests.volumes import smooth


@pytest.fixture
def scan(tmp_path):
    np.save(tmp_path / "scan.npy", smooth((10, 11, 12)))
    return tmp_path / "scan.npy"


def _table(text):
    return pd.read_csv(io.BytesIO(text.encode()), engine="pyarrow")


def test_the_ct_phantom_gives_200_finite_named_values(run, data, ct_phantom):
    folder = data / "ibsi1_ct_phantom" / "nifti"
    done = run(
        "extract",
        folder / "image/phantom.nii.gz",
        "--mask",
        folder / "mask/mask.nii.gz",
        "-d",
        "fused",
    )
    features = _table(done.out)[gv.FusedTexture().get_feature_names_out()]
    assert done.status == 0
    assert np.isfinite(features).all(axis=None)
    assert_array_equal(features, gv.FusedTexture().transform([ct_phantom]))


def test_options_reach_the_descriptor(run, scan):
    options = "--levels 8 --distances 1,3 --radii 1 --planes xy,yz --joint"
    options += " --noise-sigma 5 --value-range -10 90"
    done = run("extract", scan, scan, *options.split(), "--profile", "quality", "--threads", 1)
    same = gv.FusedTexture(
        levels=8,
        distances=(1, 3),
        radii=[1],
        planes=("xy", "yz"),
        joint=True,
        noise_sigma=5,
        value_range=(-10, 90),
        profile="quality",
    )
    assert_array_equal(_table(done.out).iloc[:, 16:], same.transform([scan, scan]))


def test_a_failed_input_gives_status_1_and_the_other_rows(run, scan, tmp_path):
    done = run("extract", tmp_path / "absent.nii", scan, "-d", "glcm", "-o", tmp_path / "t.csv")
    assert (done.status, done.out) == (1, "")
    assert "absent.nii: No such file" in done.err
    assert "2 rows, 1 failed" in done.err
    assert pd.read_csv(tmp_path / "t.csv").extraction_status[1] == "ok"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-d hog", "descriptor must be one of"),
        ("-d glcm --radii 2", "--radii does not apply"),
        ("--levels 5000", "1,024"),
        ("--distances one", "--distances takes"),
        ("--mask-label 1.5", "--mask-label must"),
        ("--common-range widest", "extremes"),
        ("--max-memory much", "max_memory"),
        ("-o table.xlsx", ".csv or .parquet"),
        ("--workers 2 --scheduler here", "leave out"),
        ("--no-such-option", "No such option"),
    ],
)
def test_a_wrong_call_gives_status_2(run, scan, options, message):
    done = run("extract", scan, *options.split())
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_joining_a_running_scheduler(run, scan):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        done = run("extract", scan, "-d", "glcm", "--scheduler", cluster.scheduler_address)
    assert_array_equal(_table(done.out).iloc[:, 16:], gv.GLCM3D().transform([scan]))


def test_info_says_why_no_gpu_is_in_use():
    hidden = {"CUDA_VISIBLE_DEVICES": "-1", "PYTHONPATH": ":".join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-m", "gpuvoltex", "info"], env=hidden, capture_output=True, text=True
    )
    facts = dict(line.split(maxsplit=1) for line in done.stdout.splitlines())
    assert (facts["gpuvoltex"], facts["backend"]) == (gv.__version__, "numpy")
    assert facts["gpu"].startswith("not in use: ")


@pytest.mark.cuda
def test_info_names_the_device(run):
    assert "compute capability" in run("info").out


def test_the_demo(run):
    done = run("demo")
    assert done.status == 0
    assert "200 features" in done.out
    assert int(re.search(r"labels (\d+) of 24", done.out)[1]) >= 18
