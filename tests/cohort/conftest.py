import numpy as np
import pytest

from gpuvoltex.cohort import runs
from tests.volumes import smooth


@pytest.fixture
def scans(tmp_path):
    folder = tmp_path / "scans"
    folder.mkdir()
    for number in range(5):
        np.save(folder / f"{number}.npy", smooth((9, 10, 11 + number % 2), number) * (number + 1))
    return sorted(folder.iterdir())


@pytest.fixture
def computed(monkeypatch):
    """The names of the files that are read."""
    names, real = [], runs.rows_of

    def counting(jobs, *settings):
        names.extend(job.source.name for job in jobs)
        return real(jobs, *settings)

    monkeypatch.setattr(runs, "rows_of", counting)
    return names
