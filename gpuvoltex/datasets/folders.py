"""A folder with a folder for each class."""

import os
from pathlib import Path

import numpy as np

from gpuvoltex.datasets.dataset import Dataset
from gpuvoltex.io.discovery import folders_in, volumes_in


def load_folders(root: str | os.PathLike[str]) -> Dataset:
    """List the volumes below each folder of `root`, with that folder's name as their class.

    A volume is anything that `gpuvoltex.read` opens, a folder of slices too. None is read yet.
    """
    root = Path(root).expanduser()
    found = [(path, folder.name) for folder in folders_in(root) for path in volumes_in(folder)]
    if not found:
        raise ValueError(f"{root} has no folders of volumes; it needs one for each class")
    paths, labels = zip(*found, strict=True)
    return Dataset(list(paths), np.array(labels))
