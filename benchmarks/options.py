"""What an option costs, beside the same job without it.

python -m benchmarks.options [--threads 1]
"""

import argparse
from functools import partial

import numpy as np

import gpuvoltex as gv
from benchmarks.full_radiomics import full_descriptor
from benchmarks.inputs import Input, ellipsoid
from benchmarks.report import duration, table, times
from benchmarks.timing import medians_in_turn


def organs() -> gv.Volume:
    """A CT of 200×512×512 with 100 ellipsoids, 3 to 12 cm across. Later ones cut into earlier."""
    shape, spacing, random = (200, 512, 512), (1.5, 0.8, 0.8), np.random.default_rng(0)
    tile = Input(shape=(100, 128, 128)).load()[0][0]
    values, labels = np.tile(tile * np.int16(6) - 1000, (2, 4, 4)), np.zeros(shape, np.uint8)
    for label in range(1, 101):
        sides = (random.uniform(30, 120, 3) / spacing).astype(int)
        corner = random.integers(0, shape - sides)
        labels[*map(slice, corner, corner + sides)][ellipsoid(tuple(sides), sides)] = label
    return gv.Volume(values, labels, spacing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    gv.set_num_threads(parser.parse_args().threads)
    scan, cube, rows = organs(), Input(shape=(96,) * 3).load()[0][0], []
    plain = gv.IBSITexture(backend="numpy")
    cubic = gv.IBSITexture(
        resample=1, interpolation="cubic", resegment=(-900, 400), backend="numpy"
    )
    contrast = partial(gv.texture_maps, cube, "contrast", backend="numpy")
    tumours = [
        gv.Volume(cube + np.int16(n), ellipsoid(cube.shape, np.array([16, 36, 44]) + n), (2, 1, 1))
        for n in range(10)
    ]
    descriptors = {"FusedTexture": gv.FusedTexture(backend="numpy"), "IBSITexture": plain}
    descriptors["full radiomics"] = full_descriptor()
    repeated = (
        (
            f"{name} of 10 regions in memory",
            "`robustness`, 10 repeats",
            [partial(job, tumours, own) for job in (gv.extract, gv.robustness)],
            12,
        )
        for name, own in descriptors.items()
    )
    for job, option, calls, target in (
        *repeated,
        (
            "`IBSITexture` of 100 organs in 200×512×512",
            "cubic `resample=1` and `resegment`",
            [partial(gv.extract, scan, own) for own in (plain, cubic)],
            2.5,
        ),
        (
            "a map of `contrast`, 96³, at radius 2",
            "radius 5",
            [contrast, partial(contrast, radius=5)],
            1.5,
        ),
    ):
        without, having = medians_in_turn(calls)
        found = duration(without), option, duration(having), times(having / without)
        rows.append([job, *found, times(target)])
    print(table(["job", "time", "with", "time", "ratio", "target"], rows))


if __name__ == "__main__":
    main()
