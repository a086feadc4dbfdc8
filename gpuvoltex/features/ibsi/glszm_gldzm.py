"""The 16 features each of the size zone matrix and the distance zone matrix."""

from gpuvoltex.features.ibsi import emphases
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion

GLSZM_TAGS = emphases.tags("szm", "sz", "lz", "z", "zs", "z", "zs")
GLDZM_TAGS = emphases.tags("dzm", "sd", "ld", "z", "zd", "z", "zd")


def zone_features(region: DiscretisedRegion) -> Columns:
    backend = region.backend
    depths = region.distances if "gldzm" in region.families else None
    sums = backend.zone_sums(region.bordered, region.levels, region.directions, depths)
    measures = emphases.emphases(sums, region.voxels[:, None])[: len(GLSZM_TAGS)]
    return {"glszm": region.pooled(measures[..., 0]), "gldzm": region.pooled(measures[..., 1])}
