import imageio.v3 as imageio
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv


def test_generated_volumes_are_distinct_and_depend_on_the_seed_alone():
    made = gv.datasets.make_textures(1, side=16)
    assert made.volumes.shape == (24 * 5, 16, 16, 16)
    assert len({volume.tobytes() for volume in made.volumes}) == 120
    part = gv.datasets.make_textures(2, side=16, families=["mixed"], distortions=["rotated"])
    chosen = np.char.startswith(made.labels, "mixed") & (made.columns["distortion"] == "rotated")
    assert_array_equal(part.volumes[::2], made.volumes[chosen])
    assert (
        (gv.datasets.make_textures(1, side=16, seed=1).volumes != made.volumes)
        .any(axis=(1, 2, 3))
        .all()
    )


def test_the_distortions_do_what_they_say():
    made = gv.datasets.make_textures(2, side=24, families=["fourier"])
    steps = abs(np.diff(made.volumes.astype(int), axis=3))
    rough, flat = (
        {kind: part[made.columns["distortion"] == kind].mean() for kind in gv.datasets.DISTORTIONS}
        for part in (steps, steps == 0)
    )
    assert rough["smoothed"] < rough["normal"] < rough["noisy"]
    assert flat["subsampled"] > 0.3 > flat["normal"]


def test_folders_of_classes_whose_volumes_are_folders_of_bmp_slices(tmp_path):
    made = gv.datasets.make_textures(2, side=16, families=["fourier"], distortions=["normal"])
    for number in range(4):
        (folder := tmp_path / made.labels[number] / "normal" / str(number)).mkdir(parents=True)
        for z, image in enumerate(made.volumes[number]):
            imageio.imwrite(folder / f"{z}.bmp", image)
    found = gv.datasets.load_folders(tmp_path)
    assert_array_equal(found.labels, made.labels[:4])
    assert_array_equal([gv.read(path).array for path in found.volumes], made.volumes[:4])
    with pytest.raises(ValueError, match="one for each class"):
        gv.datasets.load_folders(folder)
