"""Parameter files of pyradiomics."""

import io

import numpy as np
import pandas
import pytest
import pywt
import SimpleITK
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from tests.io import writers
from tests.volumes import blob, smooth

FILES = """Params example_allShape exampleMR_NoResampling exampleMR_3mm exampleMR_5mm allFilters
Pyradiomics_Params MR_2D_extraction exampleCT""".split()
ARRAY = smooth((9, 13, 16)).astype(np.int16) * 7
MASK = np.pad(blob((5, 9, 11)), [(4, 0), (0, 4), (2, 3)])
VOLUME = gv.Volume(ARRAY, MASK, (2, 0.8, 0.5))


def named(volume=VOLUME, images=None, backend="numpy", features=None, **setting):
    parameters = {"setting": setting, "imageType": images, "featureClass": features}
    descriptor = gv.PyRadiomics(parameters=parameters, backend=backend)
    return dict(
        zip(descriptor.get_feature_names_out(), descriptor.transform([volume])[0], strict=True)
    )


@pytest.mark.parametrize("name", FILES)
def test_each_public_file_gives_its_table(name, data, ct_phantom, backend, simulated):
    folder = data / "pyradiomics"
    expected = pandas.read_csv(folder / "expected" / f"{name}.csv", index_col=0)
    descriptor = gv.load_settings(folder / "params" / f"{name}.yaml").set_params(backend=backend)
    assert descriptor.get_feature_names_out().tolist() == expected.index.tolist()
    tolerance = np.where(expected.index.str.startswith("original"), 1e-6, 1e-3)
    for case in ["breast1"] if simulated else expected:
        mask = f"expected/{case}_one_slice_label.nrrd" if "2D" in name else f"{case}_label.nrrd"
        volume = (
            ct_phantom if "ibsi" in case else gv.read(folder / f"{case}_image.nrrd", folder / mask)
        )
        agree = np.isclose(descriptor.transform([volume])[0], expected[case], tolerance, 1e-10)
        # Filtered images are float32, which shows in a few medians and skews that are nearly 0.
        assert agree[tolerance == 1e-6].all(), case
        assert agree.mean() > 0.997, (case, expected.index[~agree])


def test_the_filtered_images_are_those_of_simpleitk_and_pywavelets(backend):
    image = SimpleITK.GetImageFromArray(ARRAY)
    image.SetSpacing((0.5, 0.8, 2))
    padded = np.pad(ARRAY, [(0, 1), (0, 1), (0, 0)], "wrap").astype(float)
    expected = {
        "log-sigma-1-5-mm-3D": SimpleITK.GetArrayFromImage(
            SimpleITK.LaplacianRecursiveGaussian(image, 1.5, True)
        ),
        "gradient": SimpleITK.GetArrayFromImage(SimpleITK.GradientMagnitude(image)),
        "wavelet-HLL": pywt.swtn(padded, "coif1", 1)[0]["aad"][:9, :13],
        "square": ARRAY.astype(float) ** 2 / ARRAY.max(),
        "exponential": float(ARRAY.max()) ** (ARRAY / ARRAY.max()),
    }
    images = {
        "LoG": {"sigma": [1.5]},
        **dict.fromkeys(["Gradient", "Wavelet", "Square", "Exponential"]),
    }
    found = named(images=images, backend=backend, features={"firstorder": ["Minimum", "Variance"]})
    for name, values in expected.items():
        own = found[f"{name}_firstorder_Minimum"], found[f"{name}_firstorder_Variance"]
        assert own == pytest.approx((values[MASK].min(), values[MASK].var()), rel=1e-4), name


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), ()), ((1, 2, 0), (0, 1))])
def test_resampling_is_simpleitks_along_the_files_own_axes(tmp_path, order, flips):
    files = [
        writers.nrrd_file(tmp_path / f"{n}.nrrd", *writers.stored_as(own, order, flips))
        for n, own in enumerate([ARRAY, MASK.view("u1")])
    ]
    image, mask = map(SimpleITK.ReadImage, files)
    new = np.array([1.1, 0.7, 1.3])
    ratio = image.GetSpacing() / new
    grid = SimpleITK.Image(
        np.ceil(image.GetSize() * ratio).astype(int).tolist(), SimpleITK.sitkUInt8
    )
    grid.SetSpacing(new.tolist())
    grid.SetDirection(image.GetDirection())
    grid.SetOrigin(image.TransformContinuousIndexToPhysicalPoint(((1 / ratio - 1) / 2).tolist()))
    values, inside = (
        SimpleITK.GetArrayFromImage(SimpleITK.Resample(own, grid, interpolator=way))
        for own, way in ((image, SimpleITK.sitkBSpline), (mask, SimpleITK.sitkNearestNeighbor))
    )
    parameters = {"setting": {"resampledPixelSpacing": new.tolist()}}
    table = gv.extract(files[0], gv.PyRadiomics(parameters=parameters), mask=files[1])
    expected = named(gv.Volume(values, inside, tuple(new[::-1])))
    assert table.loc[0, list(expected)].to_dict() == pytest.approx(expected)


def test_a_distance_is_a_whole_shell_and_a_lone_voxel_counts(backend):
    mask = np.random.default_rng(0).random(ARRAY.shape) < 0.02
    places, levels = np.argwhere(mask), ARRAY[mask] // 25 - ARRAY[mask].min() // 25 + 1
    apart, gaps = abs(places[:, None] - places).max(axis=2), abs(levels[:, None] - levels)
    for distances in [1], [1, 2]:
        found = named(
            gv.Volume(ARRAY, mask, (1, 1, 1)),
            None,
            backend,
            distances=distances,
            weightingNorm="no_weighting",
            gldm_a=len(distances) - 1,
        )
        near = np.isin(apart, distances)
        assert found["original_glcm_Contrast"] == pytest.approx((gaps[near] ** 2).mean())
        dependence = 1 + (near & (gaps < len(distances))).sum(axis=1)
        assert found["original_gldm_LargeDependenceEmphasis"] == pytest.approx(
            (dependence**2).mean()
        )
        tones = abs(levels * near.sum(axis=1) - near @ levels) / near.sum(axis=1).clip(min=1)
        assert found["original_ngtdm_Coarseness"] == pytest.approx(
            1 / (tones @ (gaps == 0).mean(axis=1))
        )


def test_weighting_merges_the_directions_by_their_lengths(backend):
    square = gv.Volume(np.array([[0, 0], [25, 25]]), spacing=(1, 2, 1))
    found = named(square, backend=backend, weightingNorm="manhattan")
    # Along x there are two runs of two; along y and both diagonals, four of one.
    assert found["original_glrlm_RunPercentage"] == pytest.approx((2 + 4 * (2 + 3 + 3)) / (4 * 9))
    pairs = np.exp([-1, -4, -9]) * [2, 2, 2]
    assert found["original_glcm_Contrast"] == pytest.approx(pairs[1:].sum() / pairs.sum())


@pytest.mark.parametrize(
    ("mode", "ends", "bounds"),
    [
        ("absolute", [300], lambda v: (300, np.inf)),
        ("relative", [0.3, 0.8], lambda v: (0.3 * v.max(), 0.8 * v.max())),
        ("sigma", [-1, 2], lambda v: v.mean() + v.std() * np.array([-1, 2])),
    ],
)
def test_resegmentation_spares_the_shape_unless_asked(mode, ends, bounds):
    low, high = bounds(ARRAY[MASK])
    expected = named(gv.Volume(ARRAY, MASK & (low <= ARRAY) & (high >= ARRAY), VOLUME.spacing))
    assert named(resegmentMode=mode, resegmentRange=ends, resegmentShape=True) == pytest.approx(
        expected
    )
    shape = {name: value for name, value in named().items() if "shape" in name}
    assert named(resegmentMode=mode, resegmentRange=ends) == pytest.approx(expected | shape)


def test_a_region_of_one_bin_has_the_values_of_a_flat_one():
    found = named(binWidth=5000)
    expected = {"glcm_Correlation": 1, "glcm_MCC": 1, "glcm_Imc2": 0, "ngtdm_Coarseness": 1e6}
    assert {name: found[f"original_{name}"] for name in expected} == expected
    assert np.isfinite([*found.values()]).all()


def test_its_label_is_the_region_unless_another_is_chosen():
    volume = gv.Volume(ARRAY, 1 + MASK, VOLUME.spacing)
    descriptor = gv.PyRadiomics(parameters={"setting": {"label": 2}})
    assert gv.extract(volume, descriptor)["voxel_count"].tolist() == [MASK.sum()]
    assert gv.extract(volume, descriptor, mask_label=1)["voxel_count"].tolist() == [(~MASK).sum()]
    with pytest.raises(ValueError, match="minimumROISize, 900"):
        named(minimumROISize=900)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setting: {binwidth: 5}", '"binwidth" is no setting.*nearest is "binWidth"'),
        ("setting: {symmetricalGLCM: false}", "symmetricalGLCM"),
        ("setting: {interpolator: sitkGaussian}", "interpolator"),
        ("setting: {label_channel: 1}", "label_channel"),
        ("setting: {binWidth: wide}", "binWidth"),
        ("imageType: {LBP3D: {}}", "LBP3D"),
        ("imageType: {LoG: {}}", "sigma"),
        ("imageType: {Original: {normalize: true}}", '"normalize" is no setting of Original alone'),
        ("featureClass: {glcm: [Homogeneity1]}", "Homogeneity1"),
        ("voxelSetting: {maskedKernel: false}", "maskedKernel"),
    ],
)
def test_what_is_not_honoured_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(ValueError, match=message):
        gv.load_settings(tmp_path / "a.yaml")


def test_its_tables_replay_train_and_predict(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writers.nifti(tmp_path / "m.nii", MASK.view("u1").T)
    for n in range(10):
        writers.nifti(tmp_path / f"{n}.nii", 9 * smooth(ARRAY.shape, n, 0.5 + n % 2).T)
    (tmp_path / "c.csv").write_text(
        "Image,Mask,label\n" + "".join(f"{n}.nii,m.nii,{'ab'[n % 2]}\n" for n in range(10))
    )
    (tmp_path / "p.json").write_text(
        '{"imageType": {"Wavelet": {}, "Original": {}},'
        ' "featureClass": {"glcm": null, "shape": []},'
        ' "setting": {"resampledPixelSpacing": [1, 1, 2]}}'
    )
    assert run("extract", "c.csv", "--settings", "p.json", "-o", "t.csv").status == 0
    table = pandas.read_csv("t.csv", float_precision="round_trip")
    table.to_csv("saved again.csv", index=False)
    gv.save_settings(gv.load_settings("saved again.csv"), "ours.yaml")
    again = gv.extract("c.csv", gv.load_settings("ours.yaml"))
    assert_array_equal(
        again.filter(regex="^(original|wavelet)"), table.filter(regex="^(original|wavelet)")
    )
    assert run("train", "t.csv", "--no-evaluate").status == 0
    for source in "c.csv", "t.csv":
        assert pandas.read_csv(io.StringIO(run("predict", "model.gvx", source).out))[
            "predicted"
        ].tolist() == [*"ab" * 5]
    assert_allclose(table["spacing_z"], 2)
