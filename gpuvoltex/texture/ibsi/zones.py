"""The 16 features each of the size zone matrix and the distance zone matrix."""

from gpuvoltex.backends.bordered import Bordered
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.texture.ibsi import emphases
from gpuvoltex.texture.ibsi.levelled import Columns, Levelled

SIZE_TAGS = emphases.tags("szm", "sz", "lz", "z", "zs", "z", "zs")
DISTANCE_TAGS = emphases.tags("dzm", "sd", "ld", "z", "zd", "z", "zd")


def zone_features(region: Levelled) -> Columns:
    backend, batch, depths = region.backend, region.batch, None
    if "gldzm" in region.families:
        outline = region.quantized != OUTSIDE if batch.outline is None else batch.outline
        depths = backend.depths(Bordered.of(backend.asarray(outline), 0))
    rows, sizes, distances = backend.zones(region.bordered, region.levels, depths)
    columns: Columns = {}
    for family, tags, extents in ("glszm", SIZE_TAGS, sizes), ("gldzm", DISTANCE_TAGS, distances):
        if family in region.families:
            cells = emphases.Cells.of_items(rows, extents)
            measures = emphases.emphases(cells, region.levels, batch.voxels)
            columns[family] = measures[: len(tags)]
    return columns
