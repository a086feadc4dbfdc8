"""Masks and our own results among the scans of a folder."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from gpuvoltex.io.pairing import paired
from tests.volumes import blob, smooth

# Each scan, then after ">" its mask; "-" marks a file that is left out.
LAYOUTS = [
    "case1.nii.gz>case1_mask.nii.gz case10.nii.gz>case10-seg.nii.gz case2.nii",
    "brain1_image.nrrd>brain1_label.nrrd b2.nrrd>b2.seg.nrrd c.mha>mask_c.mha",
    "p1/imaging.nii>p1/segmentation.nii p2/ct.nii>p2/roi.nii",
    "images/a.nii>masks/a.nii images/b.nii>masks/b.nii -masks/c.nii",
    "imagesTr/liver_1_0000.nii.gz>labelsTr/liver_1.nii.gz",
    "X_1_t1.nii>X_1_seg.nii X_1_flair.nii>X_1_seg.nii X_2_t1.nii",
    "a.nii>a_liver_mask.nii a.nii>a_tumour_mask.nii",
    "a.nii b.nii -mask.nii -a_classes.nii.gz -a_maps/contrast.nii.gz",
    "a_masked.nii a_contrast.nii labelled/b.nii segment.nii",
    "images/anna.nii -masks/bertha.nii",
    "roi_1.tif roi_2.tif",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_names_say_which_is_which(layout):
    entries = [entry.lstrip("-").split(">") for entry in layout.split()]
    pairs, skipped = paired(
        Path("root"), list(dict.fromkeys(Path("root", n) for e in entries for n in e))
    )
    shown = [">".join(p.relative_to("root").as_posix() for p in pair if p) for pair in pairs]
    assert shown == [entry for entry in layout.split() if entry[0] != "-"]
    left_out = {f"-{path.relative_to('root').as_posix()}" for path, _ in skipped}
    assert left_out == {entry for entry in layout.split() if entry[0] == "-"}


@pytest.mark.parametrize(
    ("scan", "folder"),
    [("s1/ct.nii", "s1/segmentations"), ("p1.nii", "p1_seg"), ("images/p1.nii", "masks/p1")],
)
def test_a_folder_of_organs_is_one_mask(scan, folder):
    scan, folder = Path("root", scan), Path("root", folder)
    found = paired(Path("root"), [scan, folder / "liver.nii.gz", folder / "rib_left_1.nii.gz"])
    assert found == ([(scan, folder)], [])


def test_extract_and_folders_of_classes_use_the_masks(tmp_path):
    scan = gv.Volume(smooth((8, 9, 10)), blob((8, 9, 10)))
    (tmp_path / "ill").mkdir()
    for name, array in ("a", scan.array), ("a_mask", scan.mask), ("a_classes", scan.mask):
        np.save(tmp_path / "ill" / f"{name}.npy", array)
    expected = gv.GLCM3D().transform([scan])
    with pytest.warns(gv.TextureWarning, match="a_classes.npy: left out"):
        table, found = gv.extract(tmp_path, "glcm"), gv.datasets.load_folders(tmp_path)
    assert table["mask"].tolist() == [str(tmp_path / "ill" / "a_mask.npy")]
    assert_array_equal(table.filter(like="glcm"), expected)
    assert_array_equal(gv.GLCM3D().fit_transform(found.volumes), expected)
