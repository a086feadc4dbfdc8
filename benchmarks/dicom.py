"""Reading a DICOM series beside SimpleITK, both on all cores, and searching a large export.

python -m benchmarks.dicom [--files 10000 100000]
"""

import argparse
import statistics
import tempfile
import timeit
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate
from scipy import ndimage

import gpuvoltex as gv
from gpuvoltex.io.discovery import search

_ENCODERS: dict[str, Callable[[Any], Any] | None] = {
    uid.ExplicitVRLittleEndian: None,
    uid.JPEGLosslessSV1: lambda p: imagecodecs.jpeg8_encode(
        p, lossless=True, predictor=1, bitspersample=16
    ),
    uid.JPEG2000Lossless: lambda p: imagecodecs.jpeg2k_encode(
        p, codecformat="j2k", reversible=True
    ),
}
_SLICES_OF_A_SERIES = 200


def _slice(pixels: Any, z: int, syntax: str) -> Dataset:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.Modality = uid.CTImageStorage, "CT"
    dataset.SeriesInstanceUID = "1.2.1000000"
    dataset.RescaleSlope = 1
    dataset.RescaleIntercept = -1024
    dataset.ImageOrientationPatient, dataset.PixelSpacing = [1, 0, 0, 0, 1, 0], [0.8, 0.8]
    dataset.ImagePositionPatient, dataset.InstanceNumber = [0, 0, 2 * z], z
    dataset.set_pixel_data(pixels, "MONOCHROME2", 16)
    if encode := _ENCODERS[syntax]:
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.PixelData = encapsulate([bytes(encode(pixels))])
        dataset["PixelData"].VR = "OB"
    return dataset


def reading(folder: Path, shape: tuple[int, int, int], syntax: str) -> str:
    import SimpleITK

    noise = np.random.default_rng(0).random(shape, np.float32)
    for z, pixels in enumerate(ndimage.uniform_filter(noise * 2000, 4).astype(np.uint16)):
        _slice(pixels, z, syntax).save_as(folder / f"{z}.dcm", enforce_file_format=True)

    def theirs() -> Any:
        return SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))

    np.testing.assert_array_equal(gv.read(folder).array, SimpleITK.GetArrayFromImage(theirs()))
    ours, peer = (
        statistics.median(timeit.repeat(read, number=1, repeat=5)) * 1e3
        for read in (lambda: gv.read(folder), theirs)
    )
    series = f"{' × '.join(map(str, shape))}, {uid.UID(syntax).keyword}"
    return f"| {series} | {ours:.1f} ms | {peer:.1f} ms | {peer / ours:.1f}× |"


def searching(folder: Path, files: int) -> str:
    """Of one flat folder. The memory is the most that the search holds."""
    for z in range(_SLICES_OF_A_SERIES):
        file = folder / f"0_{z}"
        _slice(np.zeros((8, 8), np.uint16), z, uid.ExplicitVRLittleEndian).save_as(
            file, enforce_file_format=True
        )
        content = file.read_bytes()
        for series in range(1, files // _SLICES_OF_A_SERIES):
            (folder / f"{series}_{z}").write_bytes(
                content.replace(b"1.2.1000000", b"1.2.1%06d" % series)
            )
    seconds = timeit.timeit(lambda: search(folder), number=1)
    tracemalloc.start()
    count, (_, peak) = len(search(folder).entries), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return f"| {files:,} | {count:,} | {seconds:.1f} s | {peak / 1e6:.1f} MB |"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--side", type=int, default=512, help="of the larger slices")
    options = parser.parse_args(arguments)
    print("| series | ours | SimpleITK | ratio |\n|---|---|---|---|")
    large = 100, options.side, options.side
    for shape, syntax in [
        ((40, 128, 128), uid.ExplicitVRLittleEndian),
        *((large, s) for s in _ENCODERS),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            print(reading(Path(folder), shape, syntax), flush=True)
    print("\n| files | series | time | memory |\n|---|---|---|---|")
    for files in options.files:
        with tempfile.TemporaryDirectory() as folder:
            print(searching(Path(folder), files), flush=True)


if __name__ == "__main__":
    main()
