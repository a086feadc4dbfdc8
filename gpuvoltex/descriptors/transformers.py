"""The descriptors of Barburiceanu, Terebes and Meza (2021) and of IBSI, as transformers."""

from typing import Any, Self

from sklearn.exceptions import NotFittedError

from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.errors import SampleError
from gpuvoltex.descriptors.base import Descriptor
from gpuvoltex.descriptors.docstrings import documented
from gpuvoltex.descriptors.inputs import items_of, rows_of_items
from gpuvoltex.descriptors.pyradiomics import PyRadiomicsRecipe
from gpuvoltex.descriptors.recipes import (
    ElbpRecipe,
    FusedRecipe,
    GlcmRecipe,
    IbsiRecipe,
    IglcmRecipe,
    LbpRecipe,
)


@documented
class GLCM3D(GlcmRecipe, Descriptor):
    """Haralick's 14 measures of the grey level co-occurrence matrix (GLCM): 28 values.

    The matrix counts how often two grey levels lie a given step apart in the region. Each measure
    [1]_ is taken in 13 directions and averaged, at each distance [2]_.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    References
    ----------
    .. [1] Haralick, Shanmugam and Dinstein, "Textural Features for Image Classification", IEEE
       Transactions on Systems, Man, and Cybernetics 3, 1973.
    .. [2] Barburiceanu, Terebes and Meza, "3D Texture Feature Extraction and Classification Using
       GLCM and LBP-Based Descriptors", Applied Sciences 11, 2332, 2021.

    Examples
    --------
    >>> import numpy as np
    >>> stripes = np.indices((4, 4, 4))[2] % 2
    >>> row = GLCM3D(levels=2).transform([stripes])[0]
    >>> round(float(row[3]) * 13)  # Contrast: 9 of the 13 directions cross the stripes.
    9
    """


@documented
class IGLCM3D(IglcmRecipe, Descriptor):
    """The improved GLCM: co-occurrences of intensity and of the gradient, 80 values.

    Beside the grey levels' matrix it has those of the gradient's magnitude, azimuth and elevation
    [1]_. Each measure is given as its mean and its standard deviation over 13 directions. The
    gradient always has `levels` levels, even with `bin_width`.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    References
    ----------
    .. [1] Barburiceanu, Terebes and Meza, "3D Texture Feature Extraction and Classification Using
       GLCM and LBP-Based Descriptors", Applied Sciences 11, 2332, 2021.

    Examples
    --------
    >>> import numpy as np
    >>> volumes = np.random.default_rng(0).random((2, 12, 12, 12))
    >>> IGLCM3D().transform(volumes).shape
    (2, 80)
    """


@documented
class BM3DELBP3D(ElbpRecipe, Descriptor):
    """Extended local binary patterns (ELBP) of denoised slices in three planes: 120 values.

    Each slice is denoised by block matching and 3-D filtering (BM3D) [1]_. Each pixel is then coded
    by its own value, by a ring of neighbours, and by the difference between two rings. The
    features are the histograms of those codes [2]_. With ``planes=("xy",)``, ``joint=True`` and
    ``radii=(2, 4, 6, 8)`` it is the 2-D BM3DELBP.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    References
    ----------
    .. [1] Dabov, Foi, Katkovnik and Egiazarian, "Image Denoising by Sparse 3-D Transform-Domain
       Collaborative Filtering", IEEE Transactions on Image Processing 16, 2007.
    .. [2] Barburiceanu, Terebes and Meza, "3D Texture Feature Extraction and Classification Using
       GLCM and LBP-Based Descriptors", Applied Sciences 11, 2332, 2021.

    Examples
    --------
    >>> import numpy as np
    >>> volumes = np.random.default_rng(0).random((2, 12, 12, 12))
    >>> BM3DELBP3D().transform(volumes).shape
    (2, 120)
    """


@documented
class FusedTexture(FusedRecipe, Descriptor):
    """The columns of `BM3DELBP3D` followed by those of `IGLCM3D`: 200 values.

    Local patterns and co-occurrences complement each other [1]_, so classify with this first.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    References
    ----------
    .. [1] Barburiceanu, Terebes and Meza, "3D Texture Feature Extraction and Classification Using
       GLCM and LBP-Based Descriptors", Applied Sciences 11, 2332, 2021.

    Examples
    --------
    >>> import numpy as np
    >>> FusedTexture().transform(np.random.default_rng(0).random((2, 12, 12, 12))).shape
    (2, 200)
    """


@documented
class IBSITexture(IbsiRecipe, Descriptor):
    """The features of radiomics' standard: 177 of texture and first order, or 210 with shape.

    They follow the Image Biomarker Standardisation Initiative (IBSI) [1]_, at distance 1, and the
    columns are its tags. For runs, zones, shape and local intensity, the region's bounding box must
    fit in memory.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    References
    ----------
    .. [1] Zwanenburg et al., "The Image Biomarker Standardization Initiative", Radiology 295,
       2020.

    Examples
    --------
    >>> import numpy as np
    >>> halves = np.indices((4, 4, 4))[0] // 2
    >>> zones = IBSITexture(families=["glszm"], levels=2)
    >>> row = dict(zip(zones.get_feature_names_out(), zones.transform([halves])[0]))
    >>> float(row["szm_lze_3D"])  # The mean squared size of two zones of 32 voxels.
    1024.0
    """


@documented
class PyRadiomics(PyRadiomicsRecipe, Descriptor):
    """The columns and values that pyradiomics [1]_ gives for a parameter file.

    `gpuvoltex.load_settings` makes one from the file itself. A setting that is not offered is
    refused by name. `value_range`, `percentiles` and `filters` do not apply.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    References
    ----------
    .. [1] van Griethuysen et al., "Computational Radiomics System to Decode the Radiographic
       Phenotype", Cancer Research 77, 2017.

    Examples
    --------
    >>> PyRadiomics(parameters=dict(featureClass=dict(ngtdm=["Contrast"]))).get_feature_names_out()
    array(['original_ngtdm_Contrast'], dtype=object)
    """


@documented
class LBP2D(LbpRecipe, Descriptor):
    """A histogram of local binary patterns (LBP) for each xy slice: 9 values a slice.

    A pixel's pattern says which of its eight neighbours are at least as bright as it is. This is
    the baseline of [1]_. All samples must have one depth, which `fit` or else the latest
    `transform` notes for the columns' names.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    depth_ : int
        The number of slices that `fit` saw.

    References
    ----------
    .. [1] Barburiceanu, Terebes and Meza, "3D Texture Feature Extraction and Classification Using
       GLCM and LBP-Based Descriptors", Applied Sciences 11, 2332, 2021.

    Examples
    --------
    >>> import numpy as np
    >>> volumes = np.random.default_rng(0).random((2, 12, 12, 12))
    >>> LBP2D().transform(volumes).shape
    (2, 108)
    """

    @shared_parameters
    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the samples' voxel size, whether all are masked, and the depth of the first.

        Parameters
        ----------
        {X_volumes y_ignored}

        Returns
        -------
        self
        """
        items = items_of(X)
        if not items:
            raise ValueError("there are no samples to fit")
        self.remember(items)
        first = next(rows_of_items(items[:1], self.plan()))
        if not first.voxels:
            raise SampleError(first.name, first.status, 0)
        self.depth_: int = first.depth
        return self

    def fixed_depth(self) -> int | None:
        return getattr(self, "depth_", None)

    def _check_depth(self, name: str, depth: int, first: bool) -> None:
        if first:
            self._latest_depth = depth
        if depth != self._depth():
            raise SampleError(
                name, f"it has {depth} slices, but LBP2D has columns for {self._depth()}"
            )

    def _depth(self) -> int:
        depth: int | None = self.fixed_depth() or getattr(self, "_latest_depth", None)
        if depth is None:
            raise NotFittedError("LBP2D's columns depend on the volumes' depth: call fit first")
        return depth
