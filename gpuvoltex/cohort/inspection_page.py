"""The page of `gpuvoltex check`."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from gpuvoltex.cohort.inspection import Inspection, rounded
from gpuvoltex.cohort.jobs import Job
from gpuvoltex.core.cautions import counted
from gpuvoltex.core.pages import head, image
from gpuvoltex.io.planes import COLOURS
from gpuvoltex.regions.spacing import spelled

_STYLE = """body { max-width: 80em }
section { border-top: 1px solid #ccc; padding: 1em 0; display: flex; flex-wrap: wrap; gap: 0 1.5em;
 content-visibility: auto; contain-intrinsic-size: auto 22em; overflow-wrap: anywhere }
h2 { font-size: 1em; margin: 0 0 .5em; width: 100% }
img { display: block; max-width: 100%; margin-bottom: 4px }
ul { margin: 0 0 .5em; padding: 0; list-style: none }
.odd { color: #a00000; width: 100% }
.facts { flex: 1 1 20em }
.key { display: inline-block; width: .8em; height: .8em; margin-right: .4em }
"""


def page(jobs: Sequence[Job], inspections: Sequence[Inspection]) -> Iterator[str]:
    """Its text, in parts. Failed scans come first, and then those with the most oddities."""
    scans = sorted(
        zip(jobs, inspections, strict=True), key=lambda s: (not s[1].failure, -len(s[1].oddities))
    )
    yield f"{head('gpuvoltex check', _STYLE)}<h1>{summary(inspections)}</h1>\n"
    yield (
        "<p>Each picture shows the axial, coronal and sagittal planes through a region. The"
        " patient's left is on the right, if the file says how it lies.</p>\n"
    )
    for job, found in scans:
        faults = [f"failed: {found.failure}"] if found.failure else found.oddities
        yield f'<section><h2>{escape(job.name)}</h2><ul class="odd">{_items(faults)}</ul><div>'
        for picture in found.pictures:
            yield image(picture, "three planes")
        yield f'</div><div class="facts"><ul>{_items(_facts(job, found))}</ul><ul>'
        yield from _legend(found)
        yield "</ul></div></section>\n"


def summary(inspections: Sequence[Inspection]) -> str:
    failed = sum(bool(one.failure) for one in inspections)
    odd = sum(bool(one.oddities) for one in inspections)
    return f"{counted(len(inspections), 'scan')}, {failed:,} failed, {odd:,} odd"


def _items(texts: Sequence[str]) -> str:
    return "".join(f"<li>{escape(text)}</li>" for text in texts)


def _facts(job: Job, found: Inspection) -> list[str]:
    facts = {name.replace("_", " "): text for name, text in found.header.items()}
    facts["mask"] = job.cells.get("mask", "")
    if not found.failure:
        facts["voxels (z, y, x)"] = " × ".join(map(str, found.shape))
        facts["voxel size"] = f"{spelled(found.spacing)} mm" if found.spacing else "unknown"
        facts["unit"] = facts.pop("unit", "") or "not stated"
        facts["range"] = "{:.6g} to {:.6g}".format(*found.extremes)
    return [f"{name}: {text}" for name, text in facts.items() if text]


def _legend(found: Inspection) -> Iterator[str]:
    for number, region in enumerate(found.regions):
        key = f'<span class="key" style="background: {COLOURS[number % len(COLOURS)]}"></span>'
        volume = (
            f", {rounded(region.voxels * math.prod(found.spacing) / 1e3)} ml"
            if found.spacing
            else ""
        )
        yield f"<li>{key}{escape(region.name)}: {counted(region.voxels, 'voxel')}{volume}</li>"
    if more := found.region_count - len(found.regions):
        yield f"<li>and {more:,} more, which are not drawn</li>"
