import os
import signal
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
from pandas.testing import assert_frame_equal

import gpuvoltex as gv
from gpuvoltex.backends.cuda import probe
from gpuvoltex.cohort import cluster, jobs, sources
from tests.volumes import smooth

pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with cluster.local(2, gpus=False, threads=1) as started:
        yield started


def test_workers_give_the_table_of_one_process(client, scans, tmp_path):
    source = [*scans, gv.Volume(smooth((6, 6, 6)), smooth((6, 6, 6), 1) // 61 + 1)]
    found = gv.extract(
        source, gv.IGLCM3D(), client=client, out=tmp_path / "t.csv", common_range=(1, 99)
    )
    assert_frame_equal(
        found, gv.extract(source, gv.IGLCM3D(), common_range=(1, 99)), check_exact=True
    )


def test_a_local_cluster_listens_on_loopback_only_and_asks_for_a_certificate(client):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = [
        c for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN
    ]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    assert all(
        address.startswith("tls://") for address in [client.scheduler.address, *client.nthreads()]
    )


@dataclass(frozen=True)
class Lethal(jobs.Job):
    """Its reader kills the worker: once for 7.npy, and every time for poison.npy."""

    def load(self, reading):
        flag = self.source.with_suffix(".killed")
        if self.source.stem == "poison" or (self.source.stem == "7" and not flag.exists()):
            flag.touch()
            os.kill(os.getppid(), signal.SIGKILL)
        return super().load(reading)


def test_a_killed_worker_loses_nothing(client, tmp_path, monkeypatch):
    paths = [tmp_path / f"{number}.npy" for number in range(30)]
    for number, path in enumerate(paths):
        np.save(path, smooth((8, 8, 8), number))
    expected = gv.extract(paths, "glcm")
    monkeypatch.setattr(sources, "Job", Lethal)
    assert_frame_equal(gv.extract(paths, "glcm", client=client), expected)
    assert (tmp_path / "7.killed").exists()


def test_an_input_that_kills_every_worker_costs_only_its_row(client, scans, monkeypatch):
    monkeypatch.setattr(sources, "Job", Lethal)
    with pytest.warns(gv.TextureWarning, match="killed one worker after another"):
        table = gv.extract(
            [scans[0], scans[1].rename(scans[1].with_stem("poison"))], "glcm", client=client
        )
    assert (table.extraction_status == "ok").tolist() == [True, False]


def test_each_gpu_gets_a_process_that_sees_only_it(monkeypatch):
    monkeypatch.setattr(probe, "visible_gpus", lambda: ["3", "5"])
    with cluster.local(None, gpus=True, threads=3) as started:
        seen = started.run(lambda: (os.environ["CUDA_VISIBLE_DEVICES"], gv.get_num_threads()))
    assert sorted(seen.values()) == [("3", 3), ("5", 3)]
