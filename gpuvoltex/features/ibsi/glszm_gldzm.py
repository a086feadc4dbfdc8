"""The 16 features each of the size zone matrix and the distance zone matrix."""

from gpuvoltex.backends.packed import flat, shaped_like
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.features.ibsi import emphases
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion

GLSZM_TAGS = emphases.tags("szm", "sz", "lz", "z", "zs", "z", "zs")
GLDZM_TAGS = emphases.tags("dzm", "sd", "ld", "z", "zd", "z", "zd")


def zone_features(region: DiscretisedRegion) -> Columns:
    backend, batch, depths = region.backend, region.batch, None
    if "gldzm" in region.families:
        mask = batch.morphological_mask_in(slice(None))
        if mask is None:
            mask = shaped_like(region.quantized, flat(region.quantized) != OUTSIDE)
        depths = backend.depths(backend.bordered(mask, 0))
    rows, sizes, distances = backend.zones(region.bordered, region.levels, depths)
    columns: Columns = {}
    for family, tags, extents in ("glszm", GLSZM_TAGS, sizes), ("gldzm", GLDZM_TAGS, distances):
        if family in region.families:
            cells = emphases.Cells.of_items(rows, extents)
            measures = emphases.emphases(cells, region.levels, batch.voxels)
            columns[family] = measures[: len(tags)]
    return columns
