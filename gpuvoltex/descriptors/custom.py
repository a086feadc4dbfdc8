"""The base class for a user's own family of features."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.boxes import bounding_box, grown_box
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.checks import whole_number
from gpuvoltex.descriptors.base import Descriptor
from gpuvoltex.descriptors.docstrings import documented
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.family import Family
from gpuvoltex.features.levels import Binning


class Region:
    """One region after preprocessing, as `FeatureFamily.features` is given it.

    Attributes
    ----------
    values : array of shape (z, y, x)
        The region's bounding box, grown by the family's margin as far as the scan reaches. It may
        be the user's own memory, so do not write to it.
    mask : bool array of the same shape
        True in the region, which holds no NaN.
    spacing : (z, y, x) or None
        The voxel size in millimetres.
    grey_scale : (low, high)
        The range that `discretised` spreads over its levels.
    """

    def __init__(self, batch: Batch, margin: int, on_device: bool) -> None:
        self._batch, self._on_device = batch, on_device
        mask = batch.mask_in(slice(None))
        mask = batch.backend.xp.ones(batch.shape, bool) if mask is None else mask[0]
        self._box = grown_box(bounding_box(mask) or (), (margin,) * 3, batch.shape)
        self.values = self._handed_over(batch.values_in(slice(None))[0])
        self.mask = self._handed_over(mask)
        self.spacing = batch.spacings[0] if batch.spacings else None
        self.grey_scale = float(batch.low[0]), float(batch.high[0])

    def discretised(self, levels: int) -> Array:
        """Put the region's values into grey levels, as the built-in descriptors do.

        Parameters
        ----------
        levels : int
            How many, up to 1,024.

        Returns
        -------
        int16 array
            Levels from 0, in the shape of `values`, and -1 outside the region.
        """
        bins = Binning.checked(levels, None, None).bins(self._batch)
        return self._handed_over(self._batch.quantized(slice(None), bins)[0])

    def _handed_over(self, array: Array) -> Array:
        return array[self._box] if self._on_device else to_host(array[self._box])


@documented
@dataclass_transform(kw_only_default=True, eq_default=False)
class FeatureFamily(Descriptor):
    """Subclass this to make a descriptor of your own.

    Give it `feature_names` and `features`. Annotated class attributes become its keywords, beside
    those that every descriptor has. It then takes masks, preprocessing and patches, and works in
    `gpuvoltex.extract` and in scikit-learn, like any other.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    margin : int, default 0
        Set this in the class to see so many voxels around the region's bounding box.
    on_device : bool, default False
        Set this in the class to be given CuPy arrays when the backend is CUDA.
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> class LevelShares(FeatureFamily):
    ...     levels: int = 4
    ...
    ...     def feature_names(self):
    ...         return ["share_" + str(level) for level in range(self.levels)]
    ...
    ...     def features(self, region):
    ...         levels = region.discretised(self.levels)[region.mask]
    ...         return np.bincount(levels, minlength=self.levels) / levels.size
    >>> LevelShares(levels=2).transform([np.array([[0, 0, 0, 9]])]).tolist()
    [[0.75, 0.25]]
    """

    margin: ClassVar[int] = 0
    on_device: ClassVar[bool] = False

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False)

    def feature_names(self) -> Sequence[str]:
        """Name the columns.

        Returns
        -------
        sequence of str
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method feature_names(self)")

    def features(self, region: Region) -> Any:
        """Describe one region. It may be called from several threads at once.

        Parameters
        ----------
        region : Region

        Returns
        -------
        sequence of float
            One for each name, with NaN for any that is not defined.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method features(self, region)")

    def parts(self) -> list[Family]:
        return [_RegionByRegion(self, list(self.feature_names()))]


@dataclass(frozen=True)
class _RegionByRegion(Family):
    family: FeatureFamily
    names: list[str]

    @property
    def margin(self) -> tuple[int, int, int]:
        voxels = whole_number("margin", self.family.margin, least=0)
        return voxels, voxels, voxels

    def columns(self, depth: int) -> list[str]:
        return self.names

    def compute(self, batch: Batch) -> NDArray[np.float64]:
        return np.array([self._row(batch.only(slice(n, n + 1))) for n in range(len(batch))])

    def _row(self, one: Batch) -> NDArray[np.float64]:
        found = self.family.features(Region(one, self.family.margin, self.family.on_device))
        row = np.array([float(value) for value in found])
        if len(row) != len(self.names):
            raise ValueError(
                f"{type(self.family).__name__} gave {len(row)} features for {len(self.names)} names"
            )
        return row

    def explain(self, undefined: NDArray[np.bool_]) -> str:
        return f"the region has no {listed(np.compress(undefined, self.names).tolist())}"
