from types import SimpleNamespace

import pytest

from gpuvoltex.cli.app import main


@pytest.fixture
def run(capsys, threads):
    def gpuvoltex(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return gpuvoltex
