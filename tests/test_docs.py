"""The manual's Python and commands run, on generated files, and so do the examples.

Lines that install, benchmark or start Dask's own programs are left to CI and to their own tests.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gpuvoltex as gv
from gpuvoltex.backends.cuda import probe
from gpuvoltex.cli.app import EXAMPLES
from tests.io import writers
from tests.volumes import three_textures

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_NOT_OURS = ("pip install", "pytest", "python -m benchmarks", "dask ", ".ci/", "sphinx")


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")

    def save(name, array):
        gv.write(folder / name, array, gv.Volume(array, spacing=(1, 1, 1)))

    volume, truth, paint = (part[:20] for part in three_textures(32))
    for name in ("scan.nii.gz", "image.nrrd"):
        save(name, volume)
    for name in ("roi.nii.gz", "label.nrrd"):
        save(name, (truth == 5).astype(np.uint8))
    save("painted.nii.gz", paint)
    writers.series(folder / "export", volume, lambda z: {"PatientID": "1"})
    writers.rtstruct(
        folder / "export" / "rs.dcm", {"GTV": writers.box_contours(*[range(4, 16)] * 3)}
    )
    made = gv.datasets.make_textures(4, side=16, families=["fourier"], distortions=["normal"])
    rows = ["path,label"]
    for number, (cube, label) in enumerate(zip(made.volumes[:8], made.labels, strict=False)):
        for place in (f"classes/{label}", "scans", "new_scans"):
            save(f"{place}/{number}.nii.gz", cube)
        rows.append(f"scans/{number}.nii.gz,{label}")
    (folder / "cohort.csv").write_text("\n".join(rows))
    (folder / "Params.yaml").write_text("setting:\n  binWidth: 25\nfeatureClass:\n  glcm:\n")
    (folder / "Voxel.yaml").write_text(
        "voxelSetting:\n  kernelRadius: 1\nfeatureClass:\n  ngtdm:\n"
    )
    return folder


@pytest.fixture
def local_cluster(monkeypatch):
    """Stands in for the clusters that the manual names."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        monkeypatch.setitem(
            sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=lambda **_: cluster)
        )
        with monkeypatch.context() as patch:  # To close, the cluster needs its own scale back.
            patch.setattr(cluster, "scale", lambda jobs: None)
            yield cluster
        distributed.Client.current().close()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_pages_snippets(page, files, tmp_path, monkeypatch, request, run):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    text, names, printed = page.read_text(encoding="utf-8"), {}, ""
    if "tcp://" in text:
        text = re.sub(
            r"tcp://\S+", request.getfixturevalue("local_cluster").scheduler_address, text
        )
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M):
        assert language in ("python", "sh", "text", "csv", "yaml")
        if language == "yaml":
            Path("shown.yaml").write_text(code)
            assert gv.extract("scan.nii.gz", gv.load_settings("shown.yaml")).voxel_count.all()
        if language == "text":
            assert _without_numbers(code) in _without_numbers(printed)
        if "tests.simulated_gpu" in code and not request.getfixturevalue("can_simulate"):
            continue
        if "import cupy" in code and probe.obstacle():
            continue
        if language == "python":
            exec(code, names)
        for command in re.split(r"\n| && ", code.strip()) if language == "sh" else ():
            printed = "" if command.startswith(_NOT_OURS) else _output_of(command, run)


def _output_of(command, run):
    program, *arguments = shlex.split(command, comments=True)
    if program == "python":
        runpy.run_path(ROOT / arguments[0], run_name="__main__")
        return ""
    done = run(*arguments)
    assert (program, done.status) == ("gpuvoltex", 0), f"{command}: {done.err}"
    return done.out + done.err


def _without_numbers(text):
    """Their last digits depend on the processor, and on the versions of the libraries."""
    return re.sub(r"\d+", "0", text)


def test_the_reference_lists_every_public_name():
    listed = set((ROOT / "docs/reference.rst").read_text("utf-8").split())
    modules = {"": gv, "filters.": gv.filters, "datasets.": gv.datasets}
    public = (p + n for p, own in modules.items() for n in own.__all__ if callable(getattr(own, n)))
    assert set(public) <= listed


def test_the_citation_has_todays_version():
    assert f"version: {gv.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_each_commands_help_has_an_example_that_runs(files, tmp_path, monkeypatch, run):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 400)
    monkeypatch.setenv("COLUMNS", "400")
    for name in (command.__name__ for command in EXAMPLES):
        example = re.search(r"Example: gpuvoltex (.*)", run(name, "--help").out)[1]
        assert run(*shlex.split(example)).status == 0, example


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_pages_links(page):
    for target, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if section:
            headings = re.findall(r"^#+ (.+)", linked.read_text("utf-8"), re.M)
            assert section in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            ]


@pytest.mark.parametrize(
    ("example", "result"),
    [
        ("ct_cohort", r"accuracy +(0\.[89]|1\.0)"),
        ("export_to_report", r"auc +0\.[789]"),
        ("mr_contrast", r"FLAIR +0 +0 +12"),
        ("rock_patches", r"spatial blocks(.|\n)*accuracy +(0\.9|1\.0)"),
    ],
)
def test_the_example(example, result, tmp_path):
    command = [sys.executable, ROOT / "examples" / f"{example}.py"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert re.search(result, done.stdout), done.stdout + done.stderr
    assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
    picture = "report/confusion" if example == "export_to_report" else example
    assert (tmp_path / f"{picture}.png").read_bytes().startswith(b"\x89PNG")
