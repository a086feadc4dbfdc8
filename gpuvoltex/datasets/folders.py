"""A folder with a folder for each class."""

import os
import warnings
from pathlib import Path

import numpy as np

from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.datasets.dataset import Dataset
from gpuvoltex.descriptors.inputs import FoundScan
from gpuvoltex.io.discovery import search
from gpuvoltex.io.formats import folders_in


@shared_parameters
def load_folders(root: str | os.PathLike[str], *, stack: bool = True) -> Dataset:
    """List the volumes below each folder of `root`, with that folder's name as their class.

    A volume is anything that `gpuvoltex.read` opens, a folder of slices too. None is read yet. A
    mask goes with the scan that it refers to or is named for, and a warning names what is left out.

    Parameters
    ----------
    root : path
        A folder with a folder for each class.
    {stack}

    Returns
    -------
    Dataset
        Its `volumes` are paths.
    """
    root, labels = Path(root).expanduser(), []
    volumes: list[FoundScan | Path] = []
    for folder in folders_in(root):
        found = search(folder, stack=stack)
        found.report_stacks()
        volumes += map(FoundScan.or_path, found.entries)
        labels += [folder.name] * len(found.entries)
        for caution in found.cautions():
            warnings.warn(caution, TextureWarning, stacklevel=2)
    if not volumes:
        raise ValueError(f"{root} has no folders of volumes; it needs one for each class")
    return Dataset(volumes, np.array(labels))
