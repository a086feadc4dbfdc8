"""`extract`, from a cohort to its table."""

import copy
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpuvoltex.cohort.runs import Run, patching_for
from gpuvoltex.cohort.sources import cohort_of
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.descriptors.unions import recipes_of


@shared_parameters
def extract(
    source: Any,
    descriptor: Any = "fused",
    *,
    out: str | os.PathLike[str] | None = None,
    mask: str | os.PathLike[str] | None = None,
    mask_label: int | str | Sequence[int | str] | None = None,
    channel: int | None = None,
    time: int | None = None,
    dataset: str | None = None,
    axes: str | None = None,
    resample_mask: bool = False,
    convert: bool | None = None,
    stack: bool = True,
    patch: int | Sequence[int] | None = None,
    step: int | Sequence[int] | None = None,
    common_range: str | tuple[float, float] | None = None,
    max_memory: int | str | None = None,
    overwrite: bool = False,
    client: Any = None,
    progress: bool = False,
) -> Any:
    """Describe a cohort, with one row for each region of each mask, in the source's order.

    An input that fails gets a row with its reason in ``extraction_status``, and the rest go on.

    Parameters
    ----------
    source : path, `Volume`, or a sequence of them
        A path is a volume, a folder to search, or a CSV or Excel manifest with a ``path`` column.
    descriptor : a descriptor, its name on the command line, or a list of these
        Several share the reading, and any preprocessing that they have in common. Their columns
        stand side by side, as in the `FeatureUnion` that `load_settings` gives for them.
    out : path, optional
        A ``.csv`` or ``.parquet`` file. Rows are checkpointed beside it, and the same call then
        does only what is missing, failed or changed.
    mask : path, optional
        A mask for every file, aligned by its geometry. A manifest's own cells go before this and
        the next six.
    {mask_label channel time dataset axes resample_mask}
    convert : bool, optional
        In place of the descriptor's own. False keeps DICOM values as they are stored, with no SUV.
    {stack}
    patch, step : int or (z, y, x), optional
        Give a row for each patch of this size, and for each label in it, all on their scan's grey
        scale. They lie `step` apart, by default side by side; the last ones end at the far faces.
    common_range : "extremes" or (low, high) percentiles, optional
        Find one ``value_range`` for the whole cohort in a first pass.
    max_memory : int or str such as "4GB", optional
        In place of the descriptor's own.
    overwrite : bool
        Start afresh, and replace `out` whatever it is.
    client : distributed.Client, optional
        Its workers read the files, so they must see the same paths.
    progress : bool
        Show the rate and the time left on stderr.

    Returns
    -------
    pandas.DataFrame, with its provenance in ``attrs["gpuvoltex"]``.
    """
    recipes = list(map(copy.copy, recipes_of(descriptor)))
    given = {"max_memory": max_memory, "convert": convert}
    for recipe in recipes:
        vars(recipe).update({name: value for name, value in given.items() if value is not None})
    options = {"mask": mask, "mask_label": mask_label, "channel": channel, "time": time}
    options |= {"dataset": dataset, "axes": axes, "resample_mask": resample_mask}
    patching = patching_for(recipes, patch, step)
    run = Run(
        None if out is None else Path(out),
        overwrite,
        common_range,
        client,
        progress,
        patching,
        in_memory=True,
    )
    with run.of(cohort_of(source, options, stack=stack), recipes) as result:
        failures = [f"{len(result.failures):,} failed: {listed(result.failures, 3)}"]
        for message in (*result.cautions, *failures * bool(result.failures)):
            warnings.warn(message, TextureWarning, stacklevel=2)
        return result.table.to_frame()
