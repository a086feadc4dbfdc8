"""`texture_maps`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array, namespace
from gpuvoltex.core.constants import DEFAULT_LEVELS
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.volume import Volume
from gpuvoltex.core.windows import SLIDING
from gpuvoltex.descriptors.pyradiomics import PyRadiomicsRecipe
from gpuvoltex.features.filtering import sizes_for
from gpuvoltex.features.operands import Operands
from gpuvoltex.maps.pyradiomics import VoxelRecipe
from gpuvoltex.maps.recipe import MapRecipe, on_its_grid
from gpuvoltex.regions.scans import Scan
from gpuvoltex.regions.spacing import voxel_size


class Maps(dict[str, Array]):
    """The maps by their names, with what they were made from.

    Attributes
    ----------
    volume : Volume
        The scan after preprocessing. The maps lie on its grid, so it is the `like` of `write`.
    settings : dict
        The keywords that make them again.
    """

    volume: Volume
    settings: dict[str, Any]


@shared_parameters
def texture_maps(
    volume: Array | Volume,
    features: str | Sequence[str] | Any = SLIDING,
    *,
    radius: int = 2,
    radius_mm: float | None = None,
    dimensions: str = "3D",
    levels: int = DEFAULT_LEVELS,
    mask: Array | None = None,
    value_range: tuple[float, float] | None = None,
    percentiles: tuple[float, float] | None = None,
    bin_width: float | None = None,
    filters: Any = None,
    spacing: Any = None,
    resample: float | Sequence[float | None] | None = None,
    interpolation: str = "linear",
    round_values: bool = False,
    resegment: tuple[float | None, float | None] | None = None,
    outliers: float | None = None,
    normalize: str | None = None,
    ring: tuple[float, float] | None = None,
    backend: str = "auto",
    max_memory: int | str | None = None,
    progress: bool = False,
) -> Maps:
    """Give each voxel the features of the window around it.

    A window holds only the region's voxels, so it is cut at the region's edge and at the volume's
    faces. Levels are taken once, from the whole region. Directions are averaged.

    Parameters
    ----------
    volume : array of shape (..., z, y, x) or (y, x), or Volume
        On the host or on a CUDA device. Leading axes are a batch, which cannot be preprocessed.
    features : sequence of str, default all of `gpuvoltex.HARALICK` but "mcc"
        Haralick's measures, which are the quickest but for "mcc"; IBSI's tags, such as "stat_mean"
        or "rlm_sre"; or whole families: "stats", "histogram", "glcm", "glrlm", "glszm", "ngtdm"
        and "ngldm". It may also be what `load_settings` gives for a parameter file of pyradiomics,
        which then decides all the settings.
    {radius radius_mm}
    dimensions : {"3D", "2D"}, default "3D"
        With "2D", windows and filters keep within the acquired slices.
    {levels}
    mask : array of the shape of `volume`, or of one of its volumes, optional
        Its non-zero voxels, less any NaN, are the region. The default is a `Volume`'s own.
    {value_range percentiles bin_width}
    filters : sequence of `gpuvoltex.filters` or of their text, optional
        Map each of these images, whose name then begins the maps' names. The original is one only
        if it is listed, and `value_range` applies to it alone.
    spacing : float or (z, y, x), optional
        The voxel size in millimetres. The default is a `Volume`'s own.
    resample : float or (z, y, x), optional
        First bring the volume to this voxel size in millimetres. The maps lie on the new grid.
    {interpolation round_values resegment outliers normalize ring backend}
    max_memory : int or str such as "4GB", default half of what the process may use
        Maps of one volume that take over a quarter of this are read-only maps of scratch files.
    progress : bool, default False
        Show on stderr how many slabs of one volume are done.

    Returns
    -------
    dict
        float32 arrays by name, with NaN outside the region and where a feature is not defined. Its
        attribute ``volume`` is the scan on their grid, and ``settings`` has the keywords.

    Examples
    --------
    >>> stripes = np.indices((5, 5, 5))[2] % 2
    >>> contrast = texture_maps(stripes, ["contrast"], levels=2)["contrast"]
    >>> round(float(contrast[2, 2, 2]) * 13)  # 9 of the 13 directions cross the stripes.
    9
    """
    keywords = {name: value for name, value in locals().items() if hasattr(MapRecipe, name)}
    recipe = recipe_for(**keywords)
    if not isinstance(volume, Volume):
        volume = Volume(volume)
    if mask is not None:
        volume = replace(volume, mask=mask, mask_label=None)
    if spacing is not None:
        volume = replace(volume, spacing=sizes_for(np.shape(volume.array), spacing))
    return maps_by(recipe, volume, progress)


def recipe_for(features: Any = SLIDING, **keywords: Any) -> MapRecipe:
    if not isinstance(features, PyRadiomicsRecipe):
        return MapRecipe(features=features, **keywords)
    running = {name: keywords.pop(name) for name in ("backend", "max_memory") if name in keywords}
    for name, value in keywords.items():
        if value is not None and value != getattr(MapRecipe, name):
            raise ValueError(f"{name} does not apply, since pyradiomics' parameters decide that")
    return VoxelRecipe.of(features, **running)


def maps_by(recipe: MapRecipe, volume: Volume, progress: bool) -> Maps:
    flat_axis = recipe.flat_axis(volume, (1, *np.shape(volume.array))[-3:], voxel_size(volume))
    volume = mapped_volume(recipe, volume)
    mapper = recipe.mapper(voxel_size(volume), flat_axis)
    operands = Operands(volume.array, volume.mask, recipe.backend, "volume", 3, recipe.max_memory)
    maps = Maps(recipe.maps_of(operands, mapper, progress))
    mapper.quantizer.warn(stacklevel=4)
    if isinstance(recipe, VoxelRecipe) and volume.mask is not None and not np.isnan(recipe.filling):
        for name, found in maps.items():
            maps[name] = namespace(found).where(volume.mask, found, np.float32(recipe.filling))
    maps.volume, maps.settings = volume, recipe.settings()
    return maps


def mapped_volume(recipe: MapRecipe, volume: Volume) -> Volume:
    """After preprocessing, and with only the chosen labels in its mask."""
    is_pyradiomics = isinstance(recipe, VoxelRecipe)
    if not (
        recipe.preprocesses or is_pyradiomics or volume.structures or volume.mask_label is not None
    ):
        return volume
    scan = Scan.checked(volume, "the volume")
    if isinstance(recipe, VoxelRecipe):
        scan = scan.with_label(recipe.checked.settings["label"])
    if recipe.preprocesses:
        return on_its_grid(volume, recipe.prepared(scan, whole=True))
    mask = None if scan.labels is None else scan.labels.reshape(np.shape(volume.array))
    return replace(volume, mask=mask, mask_label=None)
