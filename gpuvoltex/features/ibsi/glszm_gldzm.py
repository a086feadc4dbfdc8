"""The 16 features each of the size zone matrix and the distance zone matrix."""

from gpuvoltex.backends.packed import flat, shaped_like
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.features.ibsi import emphases
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion

GLSZM_TAGS = emphases.tags("szm", "sz", "lz", "z", "zs", "z", "zs")
GLDZM_TAGS = emphases.tags("dzm", "sd", "ld", "z", "zd", "z", "zd")


def zone_features(region: DiscretisedRegion) -> Columns:
    backend, batch, mask = region.backend, region.batch, None
    if "gldzm" in region.families:
        inside = batch.morphological_mask_in(slice(None))
        if inside is None:
            inside = shaped_like(region.quantized, flat(region.quantized) != OUTSIDE)
        mask = backend.bordered(inside, 0)
    sums = backend.zone_sums(region.bordered, region.levels, region.directions, mask)
    measures = emphases.emphases(sums, batch.voxels[:, None])[: len(GLSZM_TAGS)]
    return {"glszm": measures[..., 0], "gldzm": measures[..., 1]}
