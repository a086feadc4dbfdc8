"""PET in body-weight SUV."""

import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import gpuvoltex as gv
from tests.io import writers
from tests.volumes import smooth

ARRAY = smooth((4, 7, 8)).astype(np.int16) * 100
HALF_LIFE = 6586.2
TO_SUV = 70_000 / (370e6 * 2 ** (-3600 / HALF_LIFE))
STATS = gv.IBSITexture(families=["stats"])


def pet(folder, tracer=(), **tags):
    """Of 70 kg, an hour after 370 MBq."""
    tracer = {
        "RadionuclideTotalDose": 370e6,
        "RadionuclideHalfLife": HALF_LIFE,
        "RadiopharmaceuticalStartTime": "090000",
        **dict(tracer),
    }
    usual = {"Modality": "PT", "Units": "BQML", "DecayCorrection": "START", "PatientWeight": 70}
    usual |= {"SeriesDate": "20200102", "SeriesTime": "100000", "AcquisitionTime": "100000"}
    usual["RadiopharmaceuticalInformationSequence"] = [writers.item(**tracer)]
    return writers.series(folder, ARRAY, lambda z: usual | tags)


@pytest.mark.parametrize(
    ("tracer", "tags", "factor"),
    [
        ({}, {}, TO_SUV),
        ({"RadionuclideTotalDose": 370}, {"PatientWeight": 70_000}, TO_SUV),
        (
            {"RadiopharmaceuticalStartTime": "233000"},
            {"SeriesTime": "003000", "AcquisitionTime": "003500"},
            TO_SUV,
        ),
        ({"RadiopharmaceuticalStartDateTime": "19990505090000"}, {}, TO_SUV),
        ({}, {"DecayCorrection": "ADMIN"}, 70_000 / 370e6),
        ({}, {"Units": "GML", "PatientWeight": None}, 1),
    ],
    ids=["plain", "MBq and grams", "over midnight", "a shifted date", "to the injection", "SUV"],
)
def test_values_are_suv(tmp_path, tracer, tags, factor):
    volume = gv.read(pet(tmp_path, tracer, **tags))
    assert_allclose(volume.array, ARRAY * factor, rtol=1e-12)
    assert volume.unit == "SUVbw"


@pytest.mark.parametrize(
    ("tracer", "tags", "cause"),
    [
        ({}, {"PatientWeight": None}, "PatientWeight"),
        ({}, {"PatientWeight": 0}, "PatientWeight"),
        ({"RadionuclideTotalDose": None}, {}, "RadionuclideTotalDose"),
        ({"RadiopharmaceuticalStartTime": "110000"}, {}, "23.0 hours before"),
        ({}, {"Units": "PROPCNTS"}, "PROPCNTS"),
        ({}, {"CorrectedImage": ["DECY"]}, "attenuation"),
    ],
)
def test_what_has_no_suv_is_refused_unless_it_is_wanted_as_stored(tmp_path, tracer, tags, cause):
    with pytest.raises(ValueError, match=f"{cause}.*convert=False"):
        gv.read(pet(tmp_path, tracer, **tags))
    assert_array_equal(gv.read(tmp_path, convert=False).array, ARRAY)


def test_tables_and_models_record_the_conversion(tmp_path):
    scan = pet(tmp_path / "pet")
    converted, stored = (
        gv.extract(scan, STATS, convert=c, out=tmp_path / f"{c}.csv") for c in (None, False)
    )
    assert (converted["unit"][0], stored["unit"][0]) == ("SUVbw", "BQML")
    assert converted["stat_max"][0] == pytest.approx(stored["stat_max"][0] * TO_SUV)
    replayed = gv.load_settings(tmp_path / "False.csv")
    gv.save(
        make_pipeline(replayed, gv.classifier("svm")).fit([ARRAY, ARRAY + 1] * 5, [0, 1] * 5),
        tmp_path / "m",
    )
    descriptor = gv.load(tmp_path / "m")[0]
    assert_array_equal(descriptor.transform([scan]), stored.filter(like="stat_"))
    with pytest.raises(ValueError, match="convert=False"):
        descriptor.transform([gv.read(scan)])


def test_every_reference_object_gives_its_suv(data, tmp_path):
    archives = sorted((data / "pet_suv").glob("DRO_*.zip"))
    for archive in archives:
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(tmp_path / archive.stem)
        volume = gv.read(
            next((tmp_path / archive.stem).rglob("PT")), data / "pet_suv" / "DRO_mask.nii.gz"
        )
        found = np.percentile(volume.array[volume.mask != 0], [0, 50, 100])
        # That one is stored in steps of 0.01 cm²/ml.
        assert_allclose(
            found,
            [0.2, 1, 4],
            atol=0.03 if archive.stem == "DRO_2_3" else 0.005,
            err_msg=archive.stem,
        )
    assert len(archives) == 17
