"""A GPU proves each kernel program before its first use, and one that fails is not used."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from gpuvoltex import backends
from gpuvoltex.backends import known_answers
from tests.optional import extract
from tests.volumes import smooth

VOLUMES = smooth((2, 8, 8, 8))
JOBS = {
    "array function": lambda b: gv.cooccurrence(VOLUMES.astype(int), 128, distances=[1], backend=b),
    "transform": lambda b: gv.GLCM3D(levels=128, backend=b).transform(VOLUMES),
    "extract": lambda b: extract(VOLUMES, gv.GLCM3D(levels=128, backend=b)).to_csv(),
}


@pytest.mark.parametrize("case", known_answers.CASES)
def test_each_backend_gives_the_stored_answers(backend, case):
    assert known_answers.wrong_results(case, backends.select(backend)) == []


@pytest.fixture
def new_process(cupy, monkeypatch, tmp_path):
    """Forgets all that is not on disk. The verdicts go to a folder of the test's own."""
    from gpuvoltex.backends.cuda import programs, self_test

    def forget():
        for cached in (*vars(programs).values(), self_test._folder, self_test._verdicts):
            getattr(cached, "cache_clear", lambda: None)()
        backends._report_once.cache_clear()

    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path / "kernels"))
    monkeypatch.delenv("GPUVOLTEX_BACKEND")
    forget()
    yield forget
    forget()


@pytest.fixture
def miscount(monkeypatch, new_process):
    """Gives `count_pairs` a fault that only the right remainder brings out."""
    from gpuvoltex.backends.cuda import sources

    read = sources.read
    monkeypatch.setattr(
        sources, "read", lambda file: read(file).replace("n >= taken)", "n >= taken / 2 * 2)")
    )


@pytest.mark.cuda
@pytest.mark.parametrize("job", JOBS)
def test_auto_says_so_and_uses_the_cpu(miscount, job):
    with pytest.warns(RuntimeWarning, match='using the CPU.*"cooccurrence-.*" .wrong counts'):
        found = JOBS[job]("auto")
    assert_array_equal(found, JOBS[job]("numpy"))
    assert backends.select().name == "numpy"


@pytest.mark.cuda
@pytest.mark.parametrize("job", JOBS)
def test_cuda_raises(miscount, job):
    for _ in range(2):
        with pytest.raises(gv.BackendError, match="failed the self-test"):
            JOBS[job]("cuda")


@pytest.mark.cuda
@pytest.mark.filterwarnings("ignore:using the CPU")
def test_a_table_names_the_backend_that_made_it_and_resumes(miscount, new_process, tmp_path):
    for _ in range(2):
        table = extract(VOLUMES, gv.GLCM3D(), out=tmp_path / "features.csv")
        assert table.attrs["gpuvoltex"]["settings"]["backend"] == "numpy"
        new_process()


@pytest.mark.cuda
def test_a_verdict_is_kept_until_the_release_changes(new_process, monkeypatch):
    ran, check = [], known_answers.wrong_results
    monkeypatch.setattr(
        known_answers, "wrong_results", lambda *given: ran.append(given[0]) or check(*given)
    )
    for version in ("1", "1", "2"):
        monkeypatch.setattr(gv, "__version__", version)
        new_process()
        gv.pattern_codes(VOLUMES.astype(np.uint8))
    assert ran == ["levels-uint8", "codes-uint8"] * 2


@pytest.mark.cuda
def test_a_lack_of_memory_is_no_verdict(new_process, monkeypatch):
    from gpuvoltex.backends.cuda import self_test

    monkeypatch.setattr(known_answers, "wrong_results", lambda *_: np.empty(2**60, np.uint8))
    with pytest.raises(MemoryError):
        self_test.require("runs")
    assert self_test.verdicts() == {}


@pytest.mark.cuda
@pytest.mark.filterwarnings("ignore:using the CPU")
def test_info_shows_the_verdicts(new_process, monkeypatch, capsys):
    pytest.importorskip("typer")
    from gpuvoltex.cli.app import main

    def info(*options):
        with pytest.raises(SystemExit) as stop:
            main(["info", *options])
        return stop.value.code, capsys.readouterr().out

    monkeypatch.setattr(
        known_answers,
        "CASES",
        {n: known_answers.CASES[n] for n in ("patterns", "cooccurrence-shared")},
    )
    assert "1 of 2 passed" in info()[1]
    assert "2 of 2 passed" in info("--self-test")[1]
    with monkeypatch.context() as faulty:
        faulty.setattr(known_answers, "wrong_results", lambda *_: ["counts"])
        assert info("--self-test")[0] == 1
        new_process()
        assert 'failed the self-test "patterns"' in info()[1]
    assert info("--self-test")[0] == 0


@pytest.mark.parametrize("case", ["gradient", "window_counts-8", "matrix_sums-int64", "runs"])
def test_one_wrong_element_is_noticed(monkeypatch, case):
    run, tolerance = known_answers.CASES[case]
    results = run(backends.select("numpy"))
    name, result = next(iter(results.items()))
    result.flat[result.size - 5] = 2 * result.flat[result.size - 5] + 1
    monkeypatch.setitem(known_answers.CASES, case, (lambda _: results, tolerance))
    assert known_answers.wrong_results(case, None) == [name]
