"""Making a scan's regions for several descriptors, with what they share done once."""

from collections.abc import Iterable, Sequence

import numpy as np

from gpuvoltex.core.volume import Volume
from gpuvoltex.regions.cutting import Preprocessing, Region, RegionCropper
from gpuvoltex.regions.patches import Scan
from gpuvoltex.regions.samples import Sample


def labels_for_each(
    croppers: Sequence[RegionCropper], volume: Volume, name: str
) -> list[Iterable[Region]]:
    """Those that resample alike take their boxes from one that has the widest margin."""
    widest: dict[Preprocessing, list[Region]] = {}
    found: list[Iterable[Region]] = []
    for cropper in croppers:
        steps = cropper.preprocessing
        margins = [other.margin for other in croppers if other.preprocessing == steps]
        if len(margins) == 1 or not steps.resampling:
            found.append(cropper.by_label(volume, name))
            continue
        if steps not in widest:
            z, y, x = np.max(margins, axis=0).tolist()
            wide = RegionCropper((z, y, x), False, steps, tightens=False)
            widest[steps] = list(wide.by_label(volume, name))
        found.append(
            [
                (label, cropper.narrowed(sample) if isinstance(sample, Sample) else sample)
                for label, sample in widest[steps]
            ]
        )
    return found


def scan_for_all(croppers: Sequence[RegionCropper], volume: Volume, name: str) -> Scan:
    """For patches, which all the descriptors must preprocess alike."""
    return Scan.of(croppers[0].preprocessing, volume, name)
