"""DICOM beyond a plain stack of slices: encodings, values, and frames that are no slices."""

import subprocess
import sys

import imagecodecs
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.encaps import encapsulate

import gpuvoltex as gv
from gpuvoltex.io.dicom.headers import Header
from tests.io import writers
from tests.io.writers import item
from tests.volumes import smooth

ARRAY = smooth((6, 16, 24)).astype(np.int16)
SLICE = ARRAY[0].astype(np.uint16) * 30


@pytest.fixture
def one(tmp_path):
    return lambda pixels, **tags: writers.dicom(tmp_path / "a.dcm", pixels, pixels.dtype, **tags)


def test_a_palette_is_applied(one):
    palette = np.random.default_rng(0).permutation(256).astype("<u2") * 257
    tags = {"PhotometricInterpretation": "PALETTE COLOR", "Modality": "US"}
    for colour in "Red", "Green", "Blue":
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = palette.tobytes()
    file = one(ARRAY[0].astype(np.uint8), **tags)
    assert_array_equal(gv.read(file).array[0], palette[ARRAY[0]])
    assert_array_equal(gv.read(file, convert=False).array[0], ARRAY[0])


@pytest.mark.parametrize(("modality", "expected"), [("CR", 4095 - SLICE), ("CT", SLICE)])
def test_only_values_with_no_unit_are_inverted(one, modality, expected):
    file = one(SLICE, PhotometricInterpretation="MONOCHROME1", BitsStored=12, Modality=modality)
    assert_array_equal(gv.read(file).array[0], expected)
    assert_array_equal(gv.read(file, convert=False).array[0], SLICE)


def test_a_real_world_mapping_is_applied(one):
    mapping = item(
        RealWorldValueSlope=0.25,
        RealWorldValueIntercept=-3.0,
        MeasurementUnitsCodeSequence=[item(CodeValue="ms")],
    )
    file = one(SLICE, Modality="MR", RescaleSlope=7, RealWorldValueMappingSequence=[mapping])
    assert_array_equal(gv.read(file).array[0], SLICE * 0.25 - 3)
    assert gv.read(file).unit == "ms"
    assert_array_equal(gv.read(file, convert=False).array[0], SLICE * 7)


@pytest.mark.parametrize(
    "tags",
    [
        {"Modality": "US"},
        {"Modality": "XA"},
        {"Modality": "OT", "FrameIncrementPointer": 0x00181063},
    ],
)
def test_the_frames_of_a_clip_are_times(one, tags):
    with pytest.raises(ValueError, match="time 6"):
        gv.read(file := one(ARRAY, **tags))
    assert_array_equal(gv.read(file, time=4).array, ARRAY[4:5])


def test_gated_spect_has_times_and_its_geometry_in_the_detector(one):
    detector = item(ImagePositionPatient=[1, 2, 30], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    vectors = {"TimeSlotVector": [1, 1, 1, 2, 2, 2], "SliceVector": [1, 2, 3] * 2}
    file = one(
        ARRAY,
        Modality="NM",
        ImageOrientationPatient=None,
        SpacingBetweenSlices=-4,
        DetectorInformationSequence=[detector],
        **vectors,
    )
    volume = gv.read(file, time=1)
    assert_array_equal(volume.array, ARRAY[:2:-1])
    assert (volume.spacing, volume.affine[:3, 3].tolist()) == ((4, 0.8, 0.5), [1, 2, 22])


def test_the_tiles_of_a_slide_are_refused(one):
    with pytest.raises(ValueError, match="tiles of a slide"):
        gv.read(one(ARRAY, Modality="SM", TotalPixelMatrixColumns=72))


def test_times_go_by_their_identifier_and_not_by_instance_numbers(tmp_path):
    for t in range(2):
        tags = [
            {"TemporalPositionIdentifier": t + 1, "InstanceNumber": 2 * z + (z + t) % 2}
            for z in range(6)
        ]
        writers.series(tmp_path, ARRAY + t, tags.__getitem__, f"{t}_")
    assert_array_equal(gv.read(tmp_path, time=1).array, ARRAY + 1)


def test_other_places_for_the_pixel_size(one):
    assert gv.read(one(SLICE, PixelSpacing=None, ImagerPixelSpacing=[0.2, 0.1])).spacing[1:] == (
        0.2,
        0.1,
    )
    region = item(
        PhysicalUnitsXDirection=3,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=0.02,
        PhysicalDeltaY=0.03,
    )
    assert gv.read(one(SLICE, PixelSpacing=None, SequenceOfUltrasoundRegions=[region])).spacing[
        1:
    ] == (0.3, 0.2)


@pytest.mark.parametrize(
    ("place", "message"),
    [
        (lambda z: [0, 0, round(z + 0.09 * max(z - 15, 0), 2)], "drift: slice 15 lies 0.6"),
        (lambda z: [z % 2, 0, z], "shifted sideways"),
    ],
)
def test_slices_off_an_even_grid_are_refused(tmp_path, place, message):
    writers.series(
        tmp_path, np.tile(ARRAY, (5, 1, 1)), lambda z: {"ImagePositionPatient": place(z)}
    )
    with pytest.raises(ValueError, match=message):
        gv.read(tmp_path)


def test_localisers_and_philips_extras_are_ignored(tmp_path):
    writers.series(tmp_path, ARRAY)
    scout = {
        "ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"],
        "ImageOrientationPatient": [0, 1, 0, 0, 0, -1],
    }
    writers.dicom(tmp_path / "scout", ARRAY[:, 0], **scout)
    writers.dicom(tmp_path / "other scout", ARRAY[:, 0], SeriesInstanceUID="1.5", **scout)
    writers.dicom(tmp_path / "XX_0001", None, SOPClassUID="1.3.46.670589.11.0.0.12.2", Rows=4)
    writers.dicom(tmp_path / "DIRFILE", None, SOPClassUID=uid.MediaStorageDirectoryStorage)
    assert_array_equal(gv.read(tmp_path).array, ARRAY)
    assert gv.extract(tmp_path, "glcm")["voxel_count"].tolist() == [ARRAY.size]


@pytest.mark.parametrize(
    "syntax",
    [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian],
)
def test_plain_encodings_with_and_without_a_preamble(one, syntax):
    dataset = pydicom.dcmread(file := one(ARRAY - 60))
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(file, enforce_file_format=True)
    assert_array_equal(gv.read(file).array, ARRAY - 60)
    content, bare = file.read_bytes(), file.with_name("bare")
    for start in [132] + [144 + content[140]] * (not syntax.is_deflated):
        bare.write_bytes(content[start:])
        assert_array_equal(gv.read(bare).array, ARRAY - 60)


SIGNED = SLICE.astype(np.int16) - 1000
CODECS = {
    uid.JPEGExtended12Bit: (
        SLICE,
        12,
        3,
        lambda: imagecodecs.jpeg8_encode(SLICE, 100, bitspersample=12),
    ),
    uid.JPEGLosslessSV1: (
        SIGNED,
        16,
        0,
        lambda: imagecodecs.jpeg8_encode(
            SIGNED.view("u2"), lossless=True, predictor=1, bitspersample=16
        ),
    ),
    uid.JPEGLSLossless: (SIGNED, 16, 0, lambda: imagecodecs.jpegls_encode(SIGNED.view("u2"))),
    uid.JPEG2000Lossless: (
        SIGNED,
        16,
        0,
        lambda: imagecodecs.jpeg2k_encode(SIGNED, codecformat="j2k", reversible=True),
    ),
    uid.HTJ2KLossless: (SIGNED, 16, 0, lambda: imagecodecs.htj2k_encode(SIGNED, reversible=True)),
}


@pytest.mark.parametrize("syntax", CODECS, ids=lambda syntax: syntax.keyword)
def test_compressed_encodings(one, syntax):
    pixels, bits, loss, encode = CODECS[syntax]
    dataset = pydicom.dcmread(file := one(pixels, BitsStored=bits, HighBit=bits - 1))
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encapsulate([bytes(encode())])
    dataset["PixelData"].VR = "OB"
    dataset.save_as(file, enforce_file_format=True)
    assert_allclose(gv.read(file).array[0].astype(int), pixels, atol=loss, rtol=0)


def test_a_folder_named_dl_does_no_harm(one, tmp_path):
    (tmp_path / "dl").mkdir()
    program = f"import gpuvoltex as gv; print(gv.read({str(one(SLICE))!r}).array.sum())"
    assert (
        int(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)) == SLICE.sum()
    )


def test_dicom_and_nifti_resample_alike(tmp_path):
    sizes, affine = {"PixelSpacing": [0.7, 0.7]}, writers.LPS.copy()
    affine[0, 0] = affine[1, 1] = 0.7
    array = smooth((6, 30, 20)).astype(np.int16)
    scans = [
        writers.series(tmp_path / "d", array, lambda z: sizes),
        writers.nifti(tmp_path / "a.nii", array.T, affine),
    ]
    assert_array_equal(*gv.IBSITexture(resample=1).transform(scans))


@pytest.mark.filterwarnings("ignore")
def test_headers_agree_with_pydicom_on_every_public_file(data):
    compared = 0
    for file in (*(data / "formats" / "dicom").rglob("*.dcm"), *(data / "masks").rglob("*.dcm")):
        header = Header(file)
        for element in pydicom.dcmread(file, force=True, stop_before_pixels=True):
            if element.keyword and not element.tag.is_private and element.tag.group < 0x6000:
                assert header.get(element.keyword) == (
                    None if element.is_empty else element.value
                ), (file, element)
                compared += 1
    assert compared > 3000
