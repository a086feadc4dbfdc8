"""The `gpuvoltex` program."""

import errno
import logging
import os
import sqlite3
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from gpuvoltex.cli.check import check
from gpuvoltex.cli.demo import demo
from gpuvoltex.cli.extract import extract
from gpuvoltex.cli.habitats import habitats
from gpuvoltex.cli.info import info
from gpuvoltex.cli.learning import evaluate, train
from gpuvoltex.cli.maps import maps
from gpuvoltex.cli.messages import FAILED, WRONG_CALL, say
from gpuvoltex.cli.options import with_groups
from gpuvoltex.cli.predict import predict
from gpuvoltex.cli.robustness import robustness
from gpuvoltex.cli.scan import scan
from gpuvoltex.core.errors import BackendError, SampleError

_OUT_OF_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, "SQLITE_FULL", "SQLITE_IOERR_WRITE"

app = typer.Typer(
    help="Fast 3-D texture analysis. The exit status is 0, or 1 if an input failed, or 2 for a"
    " wrong call.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
EXAMPLES: dict[Callable[..., None], str] = {
    demo: "",
    scan: "export/ -o found.csv",
    check: "cohort.csv -o check/",
    extract: "cohort.csv -d ibsi --resample 1 --bin-width 25 -o features.csv",
    maps: "scan.nii.gz --mask roi.nii.gz --features contrast,entropy -o maps/",
    habitats: "cohort.csv --clusters 3 -o habitats/",
    robustness: "cohort.csv -d ibsi -o icc.csv",
    train: "cohort.csv --target label -o model.gvx",
    predict: "model.gvx new_scans/ -o labels.csv",
    evaluate: "cohort.csv --classifier logistic -o report/",
    info: "",
}
"""The commands, in the order that the help lists them."""
for _command, _arguments in EXAMPLES.items():
    app.command(epilog=f"Example: gpuvoltex {_command.__name__} {_arguments}")(
        with_groups(_command)
    )


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings(), _log_on_stderr():
        warnings.showwarning = lambda message, *_: say(f"warning: {message}")  # type: ignore[assignment]
        try:
            app(arguments, prog_name="gpuvoltex")
        except BrokenPipeError:  # Such as `head`, which has all that it wants.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except SampleError as error:
            _stop(error, FAILED)
        except (ValueError, TypeError, ImportError, BackendError, FileNotFoundError) as error:
            _stop(error, WRONG_CALL)
        except (OSError, sqlite3.OperationalError) as error:
            code = getattr(error, "sqlite_errorname", None) or getattr(error, "errno", None)
            advice = ". If the disk is full, make room and run the same command."
            _stop(f"{error}{advice * (code in _OUT_OF_ROOM)}", FAILED)


@contextmanager
def _log_on_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("gpuvoltex"), logging.StreamHandler(sys.stderr)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _stop(error: Exception | str, status: int) -> None:
    say(f"error: {error}")
    sys.exit(status)
