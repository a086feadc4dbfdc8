"""MetaImage, through SimpleITK."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK

from gpuvoltex.core.memory import check_fits
from gpuvoltex.core.orientation import affine_from
from gpuvoltex.io.stored import Stored


@contextmanager
def open_stored(path: Path, _dataset: None) -> Iterator[Stored]:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    check_fits(
        reader.GetSize(), SimpleITK.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    )
    count = reader.GetDimension()
    axes = "?tzyx"[-count:] + "c" * (reader.GetNumberOfComponents() > 1)
    affine = None
    if count >= 3:
        steps = np.reshape(reader.GetDirection(), (count, count)) * reader.GetSpacing()
        affine = affine_from(steps[:3, 2::-1].T, reader.GetOrigin()[:3])
    spacing = (*reader.GetSpacing(), np.nan)[2::-1]
    yield Stored(SimpleITK.GetArrayFromImage(reader.Execute()), axes, affine, spacing)
