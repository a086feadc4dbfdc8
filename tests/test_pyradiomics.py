"""docs/pyradiomics.md against that project's own baselines."""

import re
from dataclasses import replace
from pathlib import Path

import pandas
import pytest

import gpuvoltex as gv

PAGE = (Path(__file__).parents[1] / "docs" / "pyradiomics.md").read_text(encoding="utf-8")
COLUMNS = dict(re.findall(r"^\| `([a-z]+_\w+)` \| `(.+)` \|$", PAGE, re.M))
CASES = ["brain1", "brain2", "breast1"]
_SHIFTED = ["firstorder_Energy", "firstorder_TotalEnergy", "firstorder_RootMeanSquared"]


def advice(setting):
    """The first code in the page's answer to a setting."""
    return re.search(rf"^\| `{setting}[^|]*\|[^`]*`(.+?)`", PAGE, re.M)[1]


@pytest.fixture(scope="module")
def baseline(data):
    files = sorted((data / "pyradiomics" / "baseline").glob("baseline_*.csv"))
    table = pandas.concat([pandas.read_csv(file, index_col=0) for file in files])
    values = table[table.index.str.startswith("original_")].astype(float)
    return values.rename(lambda name: name.removeprefix("original_"))


def scan(data, case, change="x"):
    folder = data / "pyradiomics"
    volume = gv.read(folder / f"{case}_image.nrrd", folder / f"{case}_label.nrrd")
    return replace(volume, array=eval(change, {"x": volume.array.astype(float)}))


def ours(volume, settings, ending="_3D_avg"):
    keywords = eval(f"dict({settings})")
    row = gv.extract(volume, gv.IBSITexture(**keywords)).iloc[0].to_dict()
    row |= gv.extract(volume, gv.GLCM3D(**keywords)).iloc[0].to_dict()
    return {name: eval(own.replace("_3D_avg", ending), row) for name, own in COLUMNS.items()}


def assert_same(found, expected):
    assert expected.notna().sum() > 20
    assert {name: found[name] for name in expected.dropna().index} == pytest.approx(
        expected.dropna().to_dict(), rel=1e-6
    )


def test_the_page_names_every_feature(baseline):
    assert sorted(COLUMNS) == sorted(baseline.index)


@pytest.mark.parametrize("case", CASES)
def test_the_default_settings(case, data, baseline):
    found = ours(scan(data, case), advice("binWidth"))
    shifted = ours(scan(data, case, advice("voxelArrayShift")), advice("binWidth"))
    assert_same(found | {name: shifted[name] for name in _SHIFTED}, baseline[case])


@pytest.mark.parametrize("case", CASES)
def test_the_other_settings(case, data, baseline):
    volume = scan(data, case)
    assert_same(ours(volume, advice("binCount")), baseline[f"{case}_FBN"])
    assert_same(ours(volume, advice("resegmentMode")), baseline[f"{case}_resegmentation"])
    merged = ours(volume, advice("binWidth"), advice("weightingNorm"))
    assert_same(merged, baseline[f"{case}_combined"].drop("glcm_MCC"))
    normalised = ours(scan(data, case, advice("normalize")), "bin_width=5")
    assert_same(normalised, baseline[f"{case}_normalization"])


def test_resampling_differs_as_the_page_says(data, baseline):
    found = ours(scan(data, "brain1"), "bin_width=25, resample=2, interpolation='cubic'")
    ratio = found["glcm_Contrast"] / baseline["brain1_resampling"]["glcm_Contrast"]
    assert 1e-4 < abs(ratio - 1) < 0.2
