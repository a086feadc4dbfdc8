"""The descriptors that learn which 3-D patterns to count (Bhatia, Kale and Peng, 2019)."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gpuvoltex.core.checks import real_number, whole_number
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.labels import encoded
from gpuvoltex.core.pattern_bins import MAX_PATTERN_BINS, PatternBins
from gpuvoltex.descriptors.base import Descriptor
from gpuvoltex.descriptors.docstrings import documented
from gpuvoltex.descriptors.inputs import items_of, rows_of_items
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
        size = max(whole_number("n_codes", self.n_codes) // len(items) // self.image_count(), 1)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        samples: list[Family] = [CodeSample(r, bool(self.invariant), size, seed) for r in radii]
        plan = self.plan(samples)
        images = self.image_count()
        drawn = np.full((len(items), len(radii), images * size), np.nan)
        for number, row in enumerate(rows_of_items(items, plan)):
            if row.voxels:
                drawn[number] = np.hstack([*row.features.reshape(images, len(radii), size)])
        found = []
        for radius, codes in zip(radii, drawn.swapaxes(0, 1), strict=True):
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


@documented
class TreeLBP3D(TreeRecipe, _Learned):
    """A histogram of 3-D local binary patterns, in bins that are learned from the classes.

    A voxel's 26-bit code says which of its neighbours are at least as bright as it is. `fit` grows
    a decision tree on those bits for each radius, and a column is the share of the region's codes
    in one leaf [1]_. Codes compare the values as given, so it takes no grey scale.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    words_ : list of uint32 arrays of shape (bins, 2)
        For each radius and column, the bits of a code that are tested, and their values.

    References
    ----------
    .. [1] Bhatia, Kale and Peng, Proceedings of SPIE 10949, 2019.

    Examples
    --------
    >>> import numpy as np
    >>> volumes = np.random.default_rng(0).random((2, 12, 12, 12))
    >>> TreeLBP3D(max_leaves=8).fit_transform(volumes, ["a", "b"]).shape
    (2, 8)
    """

    @shared_parameters
    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow a tree for each radius.

        Parameters
        ----------
        {X_volumes y_classes}

        Returns
        -------
        self
        """
        limits = (
            whole_number("max_leaves", self.max_leaves, most=MAX_PATTERN_BINS),
            real_number("min_share", self.min_share, zero=True),
            real_number("min_gain", self.min_gain, zero=True),
        )
        items = items_of(X)
        _, labels = encoded(y, len(items))
        sampled = self._sampled(items)
        return self._keep([tree_bins(codes, labels[owners], *limits) for codes, owners in sampled])


@documented
class DominantLBP3D(DominantRecipe, _Learned):
    """A histogram of the 3-D local binary patterns that are commonest in the training set.

    A voxel's 26-bit code says which of its neighbours are at least as bright as it is. A column is
    the share of the region's voxels that have one of the codes that `fit` found most often [1]_.
    Codes compare the values as given, so it takes no grey scale.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    words_ : list of uint32 arrays of shape (bins, 2)
        For each radius and column, the bits of a code that are tested, and their values.

    References
    ----------
    .. [1] Bhatia, Kale and Peng, Proceedings of SPIE 10949, 2019.

    Examples
    --------
    >>> import numpy as np
    >>> volumes = np.random.default_rng(0).random((2, 12, 12, 12))
    >>> DominantLBP3D(n_patterns=8).fit_transform(volumes).shape
    (2, 8)
    """

    @shared_parameters
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the commonest codes of the volumes.

        Parameters
        ----------
        {X_volumes y_ignored}

        Returns
        -------
        self
        """
        count = whole_number("n_patterns", self.n_patterns, most=MAX_PATTERN_BINS)
        return self._keep([dominant_bins(codes, count) for codes, _ in self._sampled(items_of(X))])
