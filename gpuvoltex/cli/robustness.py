"""gpuvoltex robustness."""

from pathlib import Path
from typing import Annotated

import typer

from gpuvoltex.cli.learning import MIN_ICC, Overwrite
from gpuvoltex.cli.messages import FAILED, say, say_failures
from gpuvoltex.cli.options import Describing, Reading, Running


def robustness(
    sources: Annotated[
        list[str], typer.Argument(help="Volumes, folders and manifests.", show_default=False)
    ],
    describing: Describing,
    reading: Reading,
    running: Running,
    repeats: Annotated[int, typer.Option(help="Perturbed copies of each region.")] = 10,
    rotation: Annotated[float, typer.Option(help="The most, in degrees.")] = 5,
    shift: Annotated[float, typer.Option(help="The most, in voxels.")] = 0.5,
    noise: Annotated[float, typer.Option(help="Added, as a share of the region's own.")] = 0.5,
    volume: Annotated[float, typer.Option(help="The most that the mask grows or shrinks.")] = 0.15,
    contour: Annotated[float, typer.Option(help="The most that it strays, in voxels.")] = 1,
    seed: Annotated[int, typer.Option(help="Of the perturbations.", min=0)] = 0,
    output: Annotated[
        Path | None,
        typer.Option("--output", "--out", "-o", help="A .csv or .parquet file. Default stdout."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Give each feature's intraclass correlation (ICC) under small random perturbations.

    Give the table to train --robust, to learn from the robust features only.
    """
    from gpuvoltex.cli.results import Results, check_table_name, write_frame
    from gpuvoltex.cohort.robustness import robustness_of
    from gpuvoltex.cohort.stored_tables import sidecar_of
    from gpuvoltex.regions.perturbations import Perturbations

    recipes, perturbations = (
        describing.recipes(),
        Perturbations(rotation, shift, noise, volume, contour),
    )
    running.apply_to(*recipes)
    reading.apply_to(*recipes)
    check_table_name(output)
    results, cohort = (
        output and Results([output], sidecar_of(output), sources, overwrite),
        reading.cohort(sources),
    )
    table, failures = robustness_of(
        cohort, recipes, perturbations, repeats, seed, not running.quiet
    )
    write_frame(table.reset_index(), output)
    if results:
        results.record(robustness=table.attrs["settings"] | {"seed": seed})
    say_failures(cohort.cautions, failures)
    if not running.quiet:
        say(
            f"Of {len(table):,} features, {(table['low'] >= MIN_ICC).sum():,} have an ICC whose"
            f" interval lies above {MIN_ICC}."
        )
    if failures:
        raise typer.Exit(FAILED)
