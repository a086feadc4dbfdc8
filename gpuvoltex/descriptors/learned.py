"""The descriptors that learn which 3-D patterns to count (Bhatia, Kale and Peng, 2019)."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gpuvoltex.core.checks import real_number, whole_number
from gpuvoltex.core.errors import EmptyRegion, SampleError
from gpuvoltex.core.labels import encoded
from gpuvoltex.core.pattern_bins import MAX_PATTERN_BINS, PatternBins
from gpuvoltex.descriptors.base import Descriptor
from gpuvoltex.descriptors.inputs import items_of, samples_of
from gpuvoltex.descriptors.recipes import DominantRecipe, LearnedPatternsRecipe, TreeRecipe
from gpuvoltex.features.family import Family
from gpuvoltex.features.lbp3d import CodeSample
from gpuvoltex.features.lbp3d_learning import Codes, dominant_bins, tree_bins


class _Learned(LearnedPatternsRecipe, Descriptor):
    def _sampled(self, items: list[Any]) -> list[tuple[Codes, NDArray[np.intp]]]:
        """For each radius: codes, and the number of the volume that each came from."""
        if not items:
            raise ValueError("there are no samples to fit")
        radii = self.checked_radii()
        self.remember(items)
        size = max(whole_number("n_codes", self.n_codes) // len(items), 1)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        samples: list[Family] = [CodeSample(r, bool(self.invariant), size, seed) for r in radii]
        plan = self.plan(samples)
        drawn = np.full((len(items), len(radii) * size), np.nan)
        for number, outcome in enumerate(plan.describe(samples_of(items, plan))):
            if isinstance(outcome, EmptyRegion):
                continue
            if isinstance(outcome, SampleError):
                raise SampleError(outcome.sample, outcome.cause, number)
            drawn[number] = outcome.features
        found = []
        for radius, codes in zip(radii, np.split(drawn, len(radii), axis=1), strict=True):
            if (missing := np.isnan(codes)).all():
                raise ValueError(
                    f"no voxel of any sample has all its neighbours at radius {radius}"
                )
            found.append((codes[~missing].astype(np.uint32), np.nonzero(~missing)[0]))
        return found

    def _keep(self, bins_by_radius: list[PatternBins]) -> Self:
        self.words_ = [np.stack([v.bit_mask, v.values], axis=1) for v in bins_by_radius]
        return self

    def parts(self) -> list[Family]:
        check_is_fitted(self, "words_")
        return super().parts()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        return tags


class TreeLBP3D(TreeRecipe, _Learned):
    """The share of a region's 26-bit patterns in each leaf of a tree learned from the classes.

    Parameters
    ----------
    radii : sequence of int, default (1,)
        Each gets its own tree.
    invariant : bool, default False
        Take each code's least rotation, so that the cube's 24 rotations give one histogram.
    max_leaves : int, default 256, at most 4,096
    min_share : float, default 0.001
        A node with a smaller share of the sampled codes is a leaf.
    min_gain : float, default 0
        So is a node whose best bit tells fewer bits than this about the class. In a symmetric
        texture no single bit tells anything, so even a small threshold can stop at the root.
    n_codes : int, default 2,000,000
        How many codes to sample, in equal parts from each volume. This bounds the memory.
    random_state : int, RandomState or None, default 0
    resample, and all that follow it
        As for `GLCM3D`. Codes compare the values as given, so there is no grey scale to set.

    Attributes
    ----------
    words_ : list of uint32 arrays of shape (leaves, 2)
        For each radius and leaf, the bits that its path tests, and their values.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow the trees from volumes `X` of the classes `y`."""
        limits = (
            whole_number("max_leaves", self.max_leaves, most=MAX_PATTERN_BINS),
            real_number("min_share", self.min_share, zero=True),
            real_number("min_gain", self.min_gain, zero=True),
        )
        items = items_of(X)
        _, labels = encoded(y, len(items))
        sampled = self._sampled(items)
        return self._keep([tree_bins(codes, labels[owners], *limits) for codes, owners in sampled])


class DominantLBP3D(DominantRecipe, _Learned):
    """The share of a region's voxels that have each of the training set's commonest patterns.

    Parameters
    ----------
    n_patterns : int, default 256, at most 4,096
    radii, invariant, n_codes, random_state, and the rest
        As for `TreeLBP3D`.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the commonest codes of the volumes `X`."""
        count = whole_number("n_patterns", self.n_patterns, most=MAX_PATTERN_BINS)
        return self._keep([dominant_bins(codes, count) for codes, _ in self._sampled(items_of(X))])
