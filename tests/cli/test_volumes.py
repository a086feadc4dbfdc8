"""The commands that write volumes: maps, and predict with patches."""

import io

import nibabel
import numpy as np
import pandas
import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from tests.volumes import away_from_borders, blob, smooth, three_textures

AFFINE = np.diag([0.5, -0.5, 2, 1])
QUICK = "-d", "iglcm", "--levels", 16, "--distances", 1


def save(name, array):
    nibabel.save(nibabel.Nifti1Image(np.ascontiguousarray(array.T), AFFINE), name)


def stored(name):
    return np.asarray(nibabel.load(name).dataobj).T


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_maps(run, tmp_path):
    volume = smooth((8, 10, 12))
    labels = (blob((8, 10, 12)) * (1 + (np.arange(12) > 8))).astype("u1")
    save("scan.nii.gz", volume)
    save("roi.nii.gz", labels)
    call = (
        "maps",
        "scan.nii.gz",
        "-m",
        "roi.nii.gz",
        "--mask-label",
        1,
        "--levels",
        8,
        "--radius",
        1,
    )
    assert run(*call).status == 0
    assert len(list((tmp_path / "scan_maps").iterdir())) == 15
    assert (tmp_path / "scan_maps" / "preview.png").read_bytes().startswith(b"\x89PNG")
    expected = gv.texture_maps(volume, radius=1, levels=8, mask=labels == 1)["contrast"]
    np.testing.assert_allclose(stored("scan_maps/contrast.nii.gz"), expected, rtol=1e-5)
    assert_array_equal(nibabel.load("scan_maps/contrast.nii.gz").affine, AFFINE)

    assert "exists; choose another output, or use --overwrite" in run(*call).err
    assert run(*call, "--overwrite").status == 0
    assert run(*call, "-f", "mcc", "-o", "one.nrrd").status == 0
    assert run(*call, "-f", "energy, imc1", "-o", "two.tif").status == 0
    names = {path.name for path in tmp_path.iterdir()}
    assert names >= {"one.nrrd", "one.png", "two_energy.tif", "two_imc1.tif", "two.png"}
    assert "the output is volumes" in run(*call, "-o", "m.mha").err
    assert "leave out --format" in run(*call, "-o", "m.nii", "--format", "tif").err
    onto_the_mask = run(*call, "-f", "energy", "-o", "roi.nii.gz", "--overwrite")
    assert (onto_the_mask.status, "is an input" in onto_the_mask.err) == (2, True)
    assert_array_equal(stored("roi.nii.gz"), labels)


def test_maps_of_filtered_images(run, tmp_path):
    volume = smooth((8, 10, 12))
    save("scan.nii.gz", volume)
    call = "maps", "scan.nii.gz", "--filters", "original,log:1"
    assert run(*call, "-f", "contrast", "-o", "out").status == 0
    written = {path.name.removesuffix(".nii.gz") for path in (tmp_path / "out").iterdir()}
    assert written == {"contrast", "log_1mm", "log_1mm_contrast", "preview.png", "maps.json"}
    image = gv.apply_filter(volume, "log:1", spacing=(2, 0.5, 0.5))["log_1mm"]
    np.testing.assert_allclose(stored("out/log_1mm.nii.gz"), image, atol=1e-4)
    expected = gv.texture_maps(stored("out/log_1mm.nii.gz"), "contrast")["contrast"]
    np.testing.assert_allclose(stored("out/log_1mm_contrast.nii.gz"), expected, rtol=1e-5)

    assert run(*call, "-f", "none", "-o", "only.nii.gz").status == 0
    assert_array_equal(stored("only.nii.gz"), stored("out/log_1mm.nii.gz"))
    for written in tmp_path.glob("only.*"):
        written.unlink()
    assert run(*call, "-f", "energy", "-o", "named.nii.gz").status == 0
    assert len(pandas.read_csv(io.StringIO(run("extract", ".", "-d", "glcm").out))) == 1
    assert "nothing to write" in run("maps", "scan.nii.gz", "-f", "none").err


def test_maps_lie_on_their_new_grid_and_their_settings_replay(run):
    ramp = np.indices((8, 10, 12))[2].astype("f4")
    save("scan.nii.gz", ramp)
    call = "maps", "scan.nii.gz", "-f", "stat_median,szm_lze", "--radius-mm", 1, "--resample", 1
    assert run(*call, "-o", "first").status == 0
    written, scan = nibabel.load("first/stat_median.nii.gz"), nibabel.load("scan.nii.gz")
    in_scan = np.linalg.inv(scan.affine) @ written.affine @ [3, 2, 5, 1]
    assert (written.shape, written.dataobj[3, 2, 5]) == ((6, 5, 16), pytest.approx(in_scan[0]))
    assert run("maps", "scan.nii.gz", "--settings", "first/maps.json", "-o", "again").status == 0
    assert_array_equal(stored("again/szm_lze.nii.gz"), stored("first/szm_lze.nii.gz"))
    assert len(pandas.read_csv(io.StringIO(run("extract", ".", "-d", "glcm").out))) == 1


def test_train_on_paint_and_predict_a_class_volume(run):
    volume, truth, paint = three_textures()
    save("scan.nii.gz", volume)
    save("paint.nii.gz", paint)
    trained = run("train", "scan.nii.gz", "-m", "paint.nii.gz", "--patch", 16, "--step", 8, *QUICK)
    assert (trained.status, "spatial blocks held out in turn" in trained.out) == (0, True)
    assert "add --patch" in run("train", "scan.nii.gz", "-m", "paint.nii.gz", "--overwrite").err
    assert run("predict", "model.gvx", "scan.nii.gz").out == "scan_classes.nii.gz\n"
    assert (stored("scan_classes.nii.gz") == truth)[away_from_borders(truth, 8)].mean() >= 0.95

    assert "learned patches of 16" in run("predict", "model.gvx", "scan.nii.gz", "--patch", 32).err
    assert "the output is volumes" in run("predict", "model.gvx", "scan.nii.gz", "-o", "a.csv").err
    several = run("predict", "model.gvx", "gone.nii", "scan.nii.gz", "--step", 16, "-o", "out")
    assert (several.status, several.out) == (1, "out/scan_classes.nii.gz\n")

    assert (
        run("extract", "scan.nii.gz", "--model", "model.gvx", "--patch", 16, "-o", "t.csv").status
        == 0
    )
    labelled = pandas.read_csv(io.StringIO(run("predict", "model.gvx", "t.csv").out))
    turned = truth[..., ::-1]  # The file's x runs to the right, and LPS's to the left.
    assert (labelled.predicted == turned[0, 0, labelled.patch_x]).mean() >= 0.95


def test_paint_in_one_place_trains_with_a_warning(run):
    volume, _, paint = three_textures()
    paint[20:], paint[:, 20:] = 0, 0
    save("scan.nii.gz", volume)
    save("paint.nii.gz", paint)
    trained = run("train", "scan.nii.gz", "-m", "paint.nii.gz", "--patch", 16, *QUICK)
    assert (trained.status, "the model is not validated" in trained.err) == (0, True)


@pytest.mark.parametrize("patches", [(), ("--patch", 16)])
def test_a_model_of_whole_scans_segments_too(patches, run, tmp_path):
    volume = three_textures()[0][:16]
    for name, x in ("fine", 0), ("clouds", 96):
        (tmp_path / "classes" / name).mkdir(parents=True)
        for y in range(0, 96, 16):
            np.save(tmp_path / "classes" / name / f"{y}.npy", volume[:, y : y + 16, x : x + 16])
    assert run("train", "classes", *QUICK, "--value-range", 0, 255, *patches).status == 0
    np.save("scan.npy", volume)
    predicted = run("predict", "model.gvx", "scan.npy", "--patch", 16)
    assert "1 is clouds, 2 is fine" in predicted.err
    classes = gv.read("scan_classes.tif").array
    assert (classes[..., :40] == 2).mean() > 0.9 < (classes[..., 104:] == 1).mean()


def test_ibsi_options_reach_the_descriptor_and_its_model(run):
    volume, truth, _ = three_textures()
    save("scan.nii.gz", volume[:12])
    save("truth.nii.gz", truth[:12])
    options = "-d", "ibsi", "--families", "glszm,stats", "--resegment", 50, "inf", "--outliers", 3
    assert (
        run(
            "extract", "scan.nii.gz", "-m", "truth.nii.gz", *options, "--patch", 12, "-o", "t.csv"
        ).status
        == 0
    )
    table = pandas.read_csv("t.csv")
    assert (table.stat_min.min() >= 50, table.columns[-1]) == (True, "stat_rms")
    assert "takes only such tables" in run("train", "t.csv", "--target", "mask_label").err
    assert "takes only a table" in run("predict", "model.gvx", "scan.nii.gz").err

    assert run("extract", "scan.nii.gz", *options, "--patch", 12, "-o", "u.parquet").status == 0
    assert run("train", "u.parquet", "--target", "patch_x", "-c", "knn", "--overwrite").status == 0
    model = gv.load("model.gvx")
    assert (model.patch, model.estimator_[0].resegment) == ([12] * 3, [50, None])
