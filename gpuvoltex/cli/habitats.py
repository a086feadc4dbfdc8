"""gpuvoltex habitats."""

from pathlib import Path
from typing import Annotated

import typer

from gpuvoltex.cli.messages import FAILED, say, say_failures
from gpuvoltex.cli.options import Mapping, Overwrite, Reading, Running, Sources, output_option
from gpuvoltex.core.cautions import counted


def habitats(
    sources: Sources,
    mapping: Mapping,
    reading: Reading,
    running: Running,
    clusters: Annotated[
        int | None,
        typer.Option("--clusters", "--n-clusters", "-k", help="The number of habitats. Default 3."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="Use the habitats of an earlier run.", exists=True)
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed of all random choices.", min=0)] = 0,
    output: Annotated[Path, output_option("A folder for the results.")] = Path("habitats"),
    overwrite: Overwrite = False,
) -> None:
    """Cluster the regions' texture maps, and write a label volume for each scan.

    The folder also gets each habitat's share of each region, their centres, and the model. The
    default maps are stat_mean, variance, contrast, correlation and homogeneity.
    """
    import pandas

    import gpuvoltex as gv
    from gpuvoltex.cli import volume_files
    from gpuvoltex.cli.results import write_frame
    from gpuvoltex.core.progress import tracked
    from gpuvoltex.descriptors.inputs import Loaded

    if model and (clusters or mapping != Mapping()):
        raise ValueError("--model sets the habitats, so leave out the options that make them")
    found = (
        gv.load(model)
        if model
        else gv.Habitats(clusters or 3, random_state=seed, **mapping.keywords())
    )
    if not isinstance(found, gv.Habitats):
        raise ValueError(f"{model} holds no habitats")
    running.apply_to(found)
    reading.apply_to(found)
    cohort, names = reading.cohort(sources), found.get_feature_names_out().tolist()
    paths = volume_files.one_for_each(cohort, output, "habitats")
    shares, centres, saved = (
        output / name for name in ("shares.csv", "centres.csv", "habitats.gvx")
    )
    inputs = [file for job in cohort.jobs for file in job.files()]
    volume_files.check_free(
        [*paths, shares, centres, *[saved] * (not model)], [*inputs, *cohort.manifests], overwrite
    )
    if not model:
        gv.save(found.fit(cohort.jobs), saved)
    rows, failures, keywords = [], [], found.plan().reading
    for job, path in tracked(
        zip(cohort.jobs, paths, strict=True), len(paths), "Labelling", not running.quiet
    ):
        rows.append(dict[str, object](job.cells))
        try:
            volume = job.load(keywords)
            (labels,) = found.predict([Loaded(job.name, volume)])
        except (ValueError, FileNotFoundError, PermissionError) as error:
            failures.append(f"{job.name}: {getattr(error, 'cause', error)}")
            continue
        gv.write(path, labels, volume)
        rows[-1] |= {
            "habitats": path.name,
            **dict(zip(names, found.shares_in(labels), strict=True)),
        }
    write_frame(pandas.DataFrame(rows), shares)
    table = pandas.DataFrame(found.cluster_centers_, range(1, len(names) + 1), found.map_names_)
    write_frame(table.reset_index(names="habitat"), centres)
    say_failures(cohort.cautions, failures)
    if not running.quiet:
        say(f"{output}: {len(names)} habitats in {counted(len(rows) - len(failures), 'scan')}")
    if failures:
        raise typer.Exit(FAILED)
