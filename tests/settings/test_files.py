"""Settings files give the descriptors back, and tables and models replay."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

import gpuvoltex as gv
from tests.learn.data import volumes
from tests.volumes import smooth

SCANS = [gv.Volume(smooth((10, 14, 14), n), spacing=(2, 1, 1)) for n in range(2)]
CHOICES = {
    "levels": [8, np.int64(64)],
    "value_range": [(-0.1, 1e3 / 7), None],
    "resample": [None, "auto", 1.25, (None, 1.5, 1.5)],
    "interpolation": ["cubic"],
    "round_values": [True],
    "resegment": [(10, None), (-np.inf, 1e21)],
    "outliers": [2.5, 3],
    "distances": [3, range(1, 3)],
    "planes": ["xy", {"xz", "yz"}],
    "noise_sigma": [0, 1e-7, "auto"],
    "joint": [True, False],
    "families": [["stats", "glcm"]],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(text, encoding="utf-8"):
    Path("s.yaml").write_bytes(text.encode(encoding))
    return gv.load_settings("s.yaml")


@pytest.mark.parametrize("seed", range(12))
def test_saved_settings_give_the_same_values(seed):
    draw = random.Random(seed)
    descriptors = [
        kind()
        for kind in draw.choices([gv.GLCM3D, gv.FusedTexture, gv.IBSITexture], k=1 + seed % 3)
    ]
    for one in descriptors:
        names = draw.sample(sorted(CHOICES.keys() & one.get_params().keys()), 4)
        one.set_params(**{name: draw.choice(CHOICES[name]) for name in names})
    gv.save_settings(descriptors, "s.yaml")
    again, table = gv.load_settings("s.yaml"), gv.extract(SCANS, descriptors)
    assert gv.extract(SCANS, again).equals(table)
    assert_array_equal(again.transform(SCANS), table[again.get_feature_names_out()])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_a_person_types_it(encoding):
    text = "# µCT\r\ndescriptor: glcm\r\nbin_width: 1e-3\r\ndistances: 1,3\r\nresample: none\r\n"
    found = loaded(text + "resegment: [-1000, inf]\r\nplanes: xy\r\nround_values: True", encoding)
    settings = {"bin_width": 0.001, "distances": [1, 3], "resample": None, "planes": ["xy"]}
    expected = gv.GLCM3D(**settings, resegment=[-1000, None], round_values=True)
    assert found.get_params() == expected.get_params()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "descriptor: ibsi\nbinWidth: 25",
            '"binWidth" is no setting of ibsi; the nearest is "bin_width"',
        ),
        ("descriptor: glmc", 'the nearest is "glcm"'),
        ("descripter: glcm", 'the nearest is "descriptor"'),
        ("descriptors:\n- descriptor: glcm\nlevels: 8", '"levels" is no setting at the top'),
        ("levels: 8", "names no descriptor"),
        ("descriptor: glcm\nlevels: 8\nlevels: 9", "duplicate key"),
        ("descriptor: glcm\nlevels: 8.5", 'levels takes a whole number, not "8.5"'),
        ("descriptor: glcm\nlevels: 5000", "levels must be from 1 to 1,024"),
        ("descriptor: glcm\nlevels:", "levels must be a whole number"),
        ("descriptor: glcm\nround_values: no", "takes true or false"),
        ("descriptor: glcm\nbin_width: 2,5", 'takes a number, not "2,5"'),
        ("descriptor: glcm\nlevels: &a [*a]", "where a plain value belongs"),
        ("descriptor: !!python/name:builtins.print", "could not determine a constructor"),
        ("format_version: 3\ndescriptor: glcm", "upgrade"),
        ("", "must begin with"),
        ("#" * 2**21, "limit of 1 MiB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_file_is_refused_with_the_cause(text, message):
    with pytest.raises(ValueError, match=r"s\.yaml") as refusal:
        loaded(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.json", "t.parquet", "again.csv"])
@pytest.mark.parametrize("descriptors", [gv.GLCM3D(levels=8), "glcm,ibsi"], ids=["one", "two"])
def test_a_table_replays_with_its_range_and_patches(name, descriptors):
    out = "t.parquet" if name == "t.parquet" else "t.csv"
    table = gv.extract(SCANS, descriptors, out=out, common_range=(5, 95), patch=8, step=6)
    table.to_csv("again.csv")
    assert gv.extract(SCANS, gv.load_settings(name)).equals(table)
    gv.save_settings(gv.load_settings(name), "s.yaml")
    assert gv.extract(SCANS, gv.load_settings("s.yaml")).equals(table)


@pytest.mark.filterwarnings("ignore:.*resampled to the model")
def test_a_fitted_voxel_size_is_kept():
    fitted, finer = gv.GLCM3D().fit(SCANS), [gv.Volume(SCANS[0].array, spacing=(1, 1, 1))]
    gv.save_settings(fitted, "s.yaml")
    assert_array_equal(gv.load_settings("s.yaml").transform(finer), fitted.transform(finer))
    assert (fitted.transform(finer) != gv.GLCM3D().transform(finer)).any()


def test_only_a_model_holds_what_a_descriptor_learned():
    scans, labels = volumes()
    model = make_pipeline(gv.TreeLBP3D(max_leaves=8, random_state=3), gv.classifier("knn"))
    gv.save(model.fit(scans, labels), "m.gvx")
    table = gv.extract(list(scans), model[0], out="t.csv")
    assert_array_equal(gv.load_settings("m.gvx").transform(scans), table.filter(like="tree_"))
    with pytest.raises(ValueError, match="give its model"):
        gv.load_settings("t.csv")
    gv.save_settings(model[0], "s.yaml")
    refitted = gv.load_settings("s.yaml").fit(scans, labels)
    assert_array_equal(refitted.transform(scans), table.filter(like="tree_"))


def test_saving_replaces_only_a_settings_file():
    Path("s.yaml").write_text("mine: 1")
    with pytest.raises(ValueError, match="holds something else"):
        gv.save_settings("glcm", "s.yaml")
    gv.save_settings("glcm", "s.yaml", overwrite=True)
    gv.save_settings("ibsi", "s.yaml")
    assert isinstance(gv.load_settings("s.yaml"), gv.IBSITexture)
    pd.DataFrame({"path": ["a"]}).to_csv("m.csv")
    with pytest.raises(ValueError, match="holds no settings"):
        gv.load_settings("m.csv")
