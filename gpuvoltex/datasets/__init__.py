"""Labelled volumes to learn from."""

from gpuvoltex.datasets.dataset import Dataset
from gpuvoltex.datasets.folders import load_folders
from gpuvoltex.datasets.generated import DISTORTIONS, FAMILIES, make_textures

__all__ = ["DISTORTIONS", "FAMILIES", "Dataset", "load_folders", "make_textures"]
