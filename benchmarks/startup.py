"""How long the command takes on one small file: with nothing compiled yet, and afterwards."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.inputs import Input


def measure() -> dict[str, float]:
    import nibabel

    with tempfile.TemporaryDirectory() as folder:
        scan = Path(folder) / "scan.nii.gz"
        nibabel.Nifti1Image(Input().load()[0][0], None).to_filename(scan)
        command = [sys.executable, "-m", "gpuvoltex", "extract", str(scan), "--backend", "numpy"]
        seconds = []
        for _ in range(6):
            started = time.perf_counter()
            subprocess.run(
                command,
                env={**os.environ, "NUMBA_CACHE_DIR": folder},
                check=True,
                capture_output=True,
            )
            seconds.append(time.perf_counter() - started)
    return {"first": seconds[0], "later": statistics.median(seconds[1:])}
