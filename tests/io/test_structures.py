"""Masks with names: RTSTRUCT, DICOM SEG, Slicer's layers, and a folder of files."""

import csv
import shutil

import numpy as np
import pydicom
import pytest
from matplotlib.path import Path as Polygon
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from gpuvoltex.io.dicom import frames
from gpuvoltex.io.masks import rtstruct
from tests.io import writers
from tests.io.writers import box_contours
from tests.volumes import smooth

ARRAY = smooth((8, 20, 24)).astype(np.int16)
BOXES = {
    "GTV-1": (range(1, 5), range(2, 9), range(3, 11)),
    "gtv n": (range(3, 7), range(6, 15), range(8, 14)),
    "Lung, left": (range(2, 4), range(16, 19), range(15, 22)),
}
MASKS = {name: np.zeros(ARRAY.shape, np.uint8) for name in BOXES}
for _name, _box in BOXES.items():
    MASKS[_name][np.ix_(*_box)] = 1
STATS = gv.IBSITexture(families=["stats", "glcm"])


@pytest.fixture
def ct(tmp_path):
    return writers.series(tmp_path / "ct", ARRAY, lambda z: {"FrameOfReferenceUID": "1.2.9"})


def _contours(folder):
    return writers.rtstruct(
        folder / "rs.dcm", {name: box_contours(*box) for name, box in BOXES.items()}
    )


def _layers(folder):
    header = {
        "kinds": ["list", *["domain"] * 3],
        "space directions": np.vstack([[np.nan] * 3, np.diag([-0.5, -0.8, 3])]),
    }
    for n, name in enumerate(MASKS):
        about = {"ID": n, "Name": name, "Layer": n % 2, "LabelValue": 1 + n // 2}
        header |= {f"Segment{n}_{key}": str(value) for key, value in about.items()}
    first, second, third = MASKS.values()
    return writers.nrrd_file(folder / "a.seg.nrrd", [(first + 2 * third).T, second.T], **header)


def _files(folder):
    (folder / "organs").mkdir()
    for name, mask in MASKS.items():
        writers.nifti(folder / "organs" / f"{name}.nii.gz", *writers.stored_as(mask, flips=(0, 1)))
    return folder / "organs"


KINDS = {
    "RTSTRUCT": _contours,
    "SEG": lambda folder: writers.segmentation(folder / "seg.dcm", MASKS),
    "layers": _layers,
    "files": _files,
}


@pytest.fixture(params=KINDS)
def mask(request, tmp_path):
    return KINDS[request.param](tmp_path)


@pytest.mark.parametrize("resample", [None, 1])
def test_each_structure_gets_the_row_of_its_own_mask(ct, mask, resample):
    descriptor = gv.IBSITexture(resample=resample)
    table = gv.extract(ct, descriptor, mask=mask).set_index("mask_name")
    assert sorted(table.index) == sorted(MASKS)
    expected = descriptor.transform(
        [gv.Volume(ARRAY, own, writers.SPACING) for own in MASKS.values()]
    )
    assert_array_equal(table.loc[list(MASKS), descriptor.get_feature_names_out()], expected)


@pytest.mark.parametrize(
    ("label", "names"),
    [
        ("GTV*", ["GTV-1", "gtv n"]),
        ("lung, LEFT", ["Lung, left"]),
        ("gtv-1; lung*", ["GTV-1", "Lung, left"]),
        (["GTV N"], ["gtv n"]),
    ],
)
def test_names_and_patterns_pick_structures(ct, mask, label, names):
    table = gv.extract(ct, STATS, mask=mask, mask_label=label)
    assert dict(zip(table["mask_name"], table["voxel_count"], strict=True)) == {
        name: MASKS[name].sum() for name in names
    }


def test_a_name_that_matches_nothing_lists_those_that_there_are(ct, mask):
    with pytest.raises(ValueError, match=r"no structure 'PTV'.*\"GTV-1\".*\"Lung, left\""):
        gv.read(ct, mask, mask_label="PTV")
    with pytest.raises(ValueError, match=r"the structures \"GTV-1\".*mask_label"):
        STATS.transform([gv.read(ct, mask)])


def test_numbers_pick_and_merge_and_a_manifest_may_name(tmp_path, ct):
    mask = _contours(tmp_path)
    assert_array_equal(
        gv.read(ct, mask, mask_label=["gtv-1", 6]).mask,
        2 * MASKS["GTV-1"] + 6 * MASKS["Lung, left"],
    )
    assert gv.read(ct, mask).mask_names == dict(zip([2, 4, 6], MASKS, strict=True))
    (tmp_path / "m.csv").write_text(
        "path,mask,mask_label\nct,rs.dcm,4\nct,rs.dcm,2 4\nct,rs.dcm,lung*\n"
    )
    table = gv.extract(tmp_path / "m.csv", STATS)
    assert table["mask_name"].tolist() == ["gtv n", "GTV-1 + gtv n", "Lung, left"]
    assert table["voxel_count"][1] == (MASKS["GTV-1"] | MASKS["gtv n"]).sum()


def test_patches_take_structures_that_do_not_overlap(tmp_path, ct):
    mask = _contours(tmp_path)
    table = gv.extract(ct, "glcm", mask=mask, mask_label=[2, "lung*"], patch=12)
    assert set(table["mask_name"]) == {"GTV-1", "Lung, left"}
    with pytest.warns(gv.TextureWarning, match="structures overlap"):
        gv.extract(ct, "glcm", mask=mask, patch=12)


@pytest.mark.parametrize("seed", range(6))
def test_crossing_and_nested_polygons_follow_the_even_odd_rule(tmp_path, ct, seed):
    polygons = np.random.default_rng(seed).uniform(0, (19, 23), (3, 9, 2))
    mask = writers.rtstruct(
        tmp_path / "rs.dcm", {"a": [[(3, *p) for p in own] for own in polygons]}
    )
    centres = np.argwhere(np.ones((20, 24)))
    inside = [Polygon([*own, own[0]], closed=True).contains_points(centres) for own in polygons]
    assert_array_equal(gv.read(ct, mask).mask[3].ravel() > 0, np.logical_xor.reduce(inside))


def test_one_structure_that_cannot_be_placed_costs_only_its_row(tmp_path, ct):
    structures = {
        "good": box_contours(*BOXES["GTV-1"]),
        "long": box_contours(range(6, 10), range(2, 5), range(2, 5)),
        "between": box_contours([1.5, 2.5], range(2, 5), range(2, 5)),
        "none": [],
    }
    mask = writers.rtstruct(tmp_path / "rs.dcm", structures)
    with pytest.warns(gv.TextureWarning):
        good, long, between, none = gv.extract(ct, STATS, mask=mask)["extraction_status"]
    assert (good, none) == ("ok", "the structure covers no voxel")
    assert long.startswith("50% of the region lies outside the image. Image: shape (8, 20, 24)")
    assert "drawn on other slices" in between
    with pytest.raises(ValueError, match="structure 'long'"):
        gv.read(ct, mask)


def test_a_mask_of_another_scan_is_refused_even_with_resample_mask(tmp_path, ct):
    mask = writers.rtstruct(tmp_path / "rs.dcm", {"a": box_contours(*BOXES["GTV-1"])}, "1.5", "1.6")
    with pytest.raises(ValueError, match="drawn on another scan"):
        gv.read(ct, mask, resample_mask=True)


@pytest.mark.parametrize("kept", [0.2, 0.5, 0.8, 0.98])
@pytest.mark.parametrize("kind", ["RTSTRUCT", "SEG", "layers"])
def test_a_truncated_mask_is_refused(tmp_path, ct, kind, kept):
    mask = KINDS[kind](tmp_path)
    mask.write_bytes(mask.read_bytes()[: int(kept * mask.stat().st_size)])
    with pytest.raises(ValueError, match=mask.name):
        gv.read(ct, mask)


def test_the_limits_of_contours_and_frames(tmp_path, ct, monkeypatch):
    monkeypatch.setattr(rtstruct, "MAX_CONTOURS", 9)
    monkeypatch.setattr(frames, "MAX_FRAMES", 9)
    for kind, message in {
        "RTSTRUCT": "more contours than the limit of 9",
        "SEG": "10 frames",
    }.items():
        with pytest.raises(ValueError, match=message):
            gv.read(ct, KINDS[kind](tmp_path))


def _with_even_slices(source, target):
    """One of this series' four slices lies 200 mm from the others, which is refused."""

    def move(_, element):
        if element.keyword == "ImagePositionPatient" and element.value[2] < 0:
            element.value[2] = 101.77

    for file in shutil.copytree(source, target, copy_function=shutil.copyfile).rglob("*"):
        if file.is_file() and file.suffix != ".npz":
            dataset = pydicom.dcmread(file)
            dataset.walk(move)
            dataset.save_as(file)
    return target


def test_every_public_mask_gives_its_expected_voxels(data, tmp_path):
    even = _with_even_slices(data / "masks" / "seg_highdicom" / "ct2", tmp_path / "ct2")
    with (data / "masks" / "expected.csv").open() as file:
        entries = list(csv.DictReader(file))
    for entry in entries:
        image, mask = (data / "masks" / entry[key] for key in ("image", "file"))
        expected = np.load(mask.with_suffix(".expected.npz"))[f"segment_{entry['segment']}"]
        if "ct2" in mask.parts:
            image, mask = even / image.name, even / mask.name
        volume = gv.read(image, mask, mask_label=entry["name"])
        inside = expected >= (128 if "fractional" in mask.name else 1)
        assert_array_equal(volume.mask != 0, volume.turn.array(inside), err_msg=str(entry))
    assert len(entries) > 50
