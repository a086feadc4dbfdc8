"""A folder with a folder for each class."""

import os
import warnings
from pathlib import Path

import numpy as np

from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.datasets.dataset import Dataset
from gpuvoltex.descriptors.inputs import MaskedScan
from gpuvoltex.io.discovery import folders_in, volumes_in
from gpuvoltex.io.pairing import paired


def load_folders(root: str | os.PathLike[str]) -> Dataset:
    """List the volumes below each folder of `root`, with that folder's name as their class.

    A volume is anything that `gpuvoltex.read` opens, a folder of slices too. None is read yet. A
    file that is named like a mask goes with its scan, and a warning names any that is left out.

    Parameters
    ----------
    root : path
        A folder with a folder for each class.

    Returns
    -------
    Dataset
        Its `volumes` are paths.
    """
    root, volumes, labels = Path(root).expanduser(), [], []
    for folder in folders_in(root):
        found = paired(folder, list(volumes_in(folder)))
        volumes += [MaskedScan(scan, mask) if mask else scan for scan, mask in found.pairs]
        labels += [folder.name] * len(found.pairs)
        for caution in found.cautions:
            warnings.warn(caution, TextureWarning, stacklevel=2)
    if not volumes:
        raise ValueError(f"{root} has no folders of volumes; it needs one for each class")
    return Dataset(volumes, np.array(labels))
