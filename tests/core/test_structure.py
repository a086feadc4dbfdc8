"""Imports point one way, and the compiled loops are never stale."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gpuvoltex as gv

PACKAGE = Path(gv.__file__).parent
LAYERS = [
    "cli",
    "settings",
    "learn",
    "cohort",
    "datasets",
    "maps",
    "descriptors",
    "engine",
    "io",
    "features",
    "filters",
    "regions",
    "backends",
    "core",
]


def test_imports_point_down():
    for file in PACKAGE.glob("*/**/*.py"):
        allowed = LAYERS[LAYERS.index(file.relative_to(PACKAGE).parts[0]) :]
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("gpuvoltex"):
                targets = node.module.split(".")[1:2] or [name.name for name in node.names]
                assert set(targets) <= set(allowed), f"{file} imports {node.module}"


def test_every_public_name_exists():
    assert all(getattr(gv, name) is not None for name in gv.__all__)


def test_a_change_to_a_constant_in_another_file_recompiles(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "gpuvoltex", ignore=shutil.ignore_patterns("__pycache__"))
    program = "import gpuvoltex as gv; print(gv.quantize([[0, 1]], mask=[[1, 0]])[0, 1])"

    def run():
        environment = {**os.environ, "PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(
            [sys.executable, "-c", program],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        return done.stdout.strip(), "compiling" in done.stderr

    assert [run(), run()] == [("-1", True), ("-1", False)]
    constants = tmp_path / "gpuvoltex" / "core" / "constants.py"
    constants.write_text(constants.read_text().replace("OUTSIDE = -1", "OUTSIDE = -2"))
    assert run() == ("-2", True)
