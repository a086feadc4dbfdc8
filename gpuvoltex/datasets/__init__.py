"""Labelled volumes to learn from."""

from gpuvoltex.datasets.generated import DISTORTIONS, FAMILIES, Dataset, make_textures

__all__ = ["DISTORTIONS", "FAMILIES", "Dataset", "make_textures"]
