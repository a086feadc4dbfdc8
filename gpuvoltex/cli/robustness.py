"""gpuvoltex robustness."""

from pathlib import Path
from typing import Annotated

import typer

from gpuvoltex.cli.learning import MIN_ICC
from gpuvoltex.cli.messages import FAILED, say, say_failures
from gpuvoltex.cli.options import Describing, Overwrite, Reading, Running, Sources, output_option


def robustness(
    sources: Sources,
    describing: Describing,
    reading: Reading,
    running: Running,
    repeats: Annotated[
        int, typer.Option(help="The number of perturbed copies of each region.")
    ] = 10,
    rotation: Annotated[float, typer.Option(help="The largest rotation, in degrees.")] = 5,
    shift: Annotated[float, typer.Option(help="The largest shift, in voxels.")] = 0.5,
    noise: Annotated[
        float, typer.Option(help="The noise to add, as a share of the region's own.")
    ] = 0.5,
    volume: Annotated[
        float, typer.Option(help="The largest share by which the mask grows or shrinks.")
    ] = 0.15,
    contour: Annotated[
        float, typer.Option(help="How far a redrawn contour may stray, in voxels.")
    ] = 1,
    seed: Annotated[int, typer.Option(help="The seed of the perturbations.", min=0)] = 0,
    output: Annotated[
        Path | None,
        output_option("A .csv or .parquet file. Default stdout."),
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

    recipes = describing.recipes()
    perturbations = Perturbations(rotation, shift, noise, volume, contour)
    running.apply_to(*recipes)
    reading.apply_to(*recipes)
    check_table_name(output)
    results = output and Results([output], sidecar_of(output), sources, overwrite)
    cohort = reading.cohort(sources)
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
