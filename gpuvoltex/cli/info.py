"""gpuvoltex info."""

from typing import Annotated

import typer

from gpuvoltex.cli.messages import FAILED


def info(
    self_test: Annotated[
        bool, typer.Option("--self-test", help="Check every kernel on this GPU, afresh.")
    ] = False,
) -> None:
    """Show versions, the backend, and the GPU with its self-test, or why no GPU is in use."""
    from gpuvoltex.backends.cuda import probe
    from gpuvoltex.backends.report import describe_machine

    obstacle = probe.run_self_test(complete=self_test)
    for name, value in describe_machine().items():
        print(f"{name:<14}{value}")
    if obstacle and self_test:
        raise typer.Exit(FAILED)
