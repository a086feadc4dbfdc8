"""gpuvoltex extract."""

import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuvoltex.cli.messages import FAILED, say, say_failures
from gpuvoltex.cli.options import (
    Describing,
    Patches,
    Reading,
    Running,
    Sources,
    output_option,
)
from gpuvoltex.core.cautions import counted


def extract(
    sources: Sources,
    describing: Describing,
    patches: Patches,
    reading: Reading,
    running: Running,
    output: Annotated[
        Path | None,
        output_option("A .csv or .parquet file. Default stdout."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Start afresh, and replace the output.")
    ] = False,
    common_range: Annotated[
        str | None,
        typer.Option(
            help="Find one grey scale for the cohort first: extremes, or percentiles as 1,99."
        ),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="Use the descriptor of this saved model.", exists=True)
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")] = None,
    workers: Annotated[
        int | None, typer.Option(help="Use this many local processes.", min=1)
    ] = None,
    gpus: Annotated[
        bool, typer.Option("--gpus", help="Use one local process for each GPU.")
    ] = False,
) -> None:
    """Describe volumes, as a table with a row for each label or structure of each mask.

    With --output, the same command after a stop does only what is missing, failed or changed.
    """
    from gpuvoltex.cohort.runs import Run, patching_for
    from gpuvoltex.regions.patches import Patching

    recipes = (_from_model(model, describing) if model else describing).recipes()
    running.apply_to(*recipes)
    reading.apply_to(*recipes)
    for recipe in recipes:
        recipe.check_for_tables()  # Refuse a wrong setting before starting a cluster.
        if gpus and recipe.backend == "auto":
            recipe.backend = "cuda"
    cohort, wanted = reading.cohort(sources), _range_in(common_range)
    patching = (
        Patching.checked(*patches.sizes()) if model else patching_for(recipes, *patches.sizes())
    )
    with (
        _client(scheduler, workers, gpus, running.threads) as client,
        Run(output, overwrite, wanted, client, not running.quiet, patching).of(
            cohort, recipes
        ) as result,
    ):
        if output is None:
            sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
            result.table.write_csv(sys.stdout)
    say_failures(result.cautions, result.failures)
    if output and not running.quiet:
        reused = f"; {counted(result.reused, 'input')} already done" * bool(result.reused)
        say(f"{output}: {counted(result.rows, 'row')}, {len(result.failures):,} failed{reused}")
    if result.failures:
        raise typer.Exit(FAILED)


def _from_model(model: Path, describing: Describing) -> Describing:
    if describing != Describing():
        raise ValueError("--model sets the descriptor, so leave out the descriptor's options")
    return Describing(settings=model)


def _range_in(text: str | None) -> Any:
    try:
        return text and tuple(float(part) for part in text.split(","))
    except ValueError:
        return text


def _client(
    scheduler: str | None, workers: int | None, gpus: bool, threads: int | None
) -> AbstractContextManager[Any]:
    from gpuvoltex.cohort import cluster

    if scheduler and (workers or gpus):
        raise ValueError(
            "--scheduler joins a cluster, so leave out --workers and --gpus, which start one"
        )
    if scheduler:
        return cluster.connected(scheduler)
    return cluster.local(workers, gpus, threads) if workers or gpus else nullcontext()
