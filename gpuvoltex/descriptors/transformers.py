"""The descriptors of Barburiceanu, Terebes and Meza (2021) and of IBSI, as transformers."""

from typing import Any, Self

from sklearn.exceptions import NotFittedError

from gpuvoltex.core.errors import SampleError
from gpuvoltex.descriptors.base import Descriptor
from gpuvoltex.descriptors.inputs import items_of, samples_of
from gpuvoltex.descriptors.recipes import (
    ElbpRecipe,
    FusedRecipe,
    GlcmRecipe,
    IbsiRecipe,
    IglcmRecipe,
    LbpRecipe,
)


class GLCM3D(GlcmRecipe, Descriptor):
    """Haralick's 14 measures at each distance, as the mean over 13 directions: 28 values.

    Parameters
    ----------
    levels : int, default 32, at most 1,024
    bin_width : float, optional
        Bins of this width, in place of `levels`.
    distances : sequence of int, default (1, 2)
    planes : sequence of {"xy", "xz", "yz"}, default all
        With fewer, only directions within them count. ``("xy",)`` gives the 2-D GLCM.
    value_range, percentiles : (low, high), optional
        The grey scale: one for all samples, or by each region's percentiles. Without either it
        runs between each region's extremes, less any strays such as hot pixels.
    resample : "auto", None, float or (z, y, x), default "auto"
        Bring each volume to this voxel size in millimetres first; None keeps an axis, or all three.
        "auto" is the size of the samples that `fit` saw, by cubic splines; before that, None.
    interpolation : {"linear", "cubic"}
    round_values : bool, default False
        Then round to whole numbers, as suits Hounsfield units.
    resegment : (low, high), optional
        Then keep only the region's voxels with such values; None leaves an end open. Without a
        `value_range`, bins of `bin_width` start at `low`.
    outliers : float, optional
        Then keep only those within this many standard deviations of their mean.
    backend : {"auto", "numpy", "cuda"}
    output : {"numpy", "cupy"}
    max_memory : int or str such as "4GB", default half of the machine's
        Larger volumes are streamed, with the same result.

    Examples
    --------
    >>> import numpy as np
    >>> stripes = np.indices((4, 4, 4))[2] % 2
    >>> row = GLCM3D(levels=2).transform([stripes])[0]
    >>> round(float(row[3]) * 13)  # Contrast: 9 of the 13 directions cross the stripes.
    9
    """


class IGLCM3D(IglcmRecipe, Descriptor):
    """Measures of the matrices of intensity and of the gradient's size and angles: 80 values.

    Each is pooled over the directions into a mean and a standard deviation. The parameters are
    those of `GLCM3D`; the gradient has `levels` levels even with `bin_width`.
    """


class BM3DELBP3D(ElbpRecipe, Descriptor):
    """Extended local binary patterns of the denoised slices of three planes: 120 values.

    Parameters
    ----------
    noise_sigma : "auto" or float, default "auto"
        The noise that BM3D removes, on a grey scale of 0 to 255; 0 skips denoising. "auto" is 18,
        but 0 for segmented data.
    radii : sequence of int, default (2, 4)
    planes : sequence of {"xy", "xz", "yz"}, default all
    joint : bool, default False
        The joint histogram of 162 bins in place of its three marginals. With ``planes=("xy",)``
        and ``radii=(2, 4, 6, 8)`` that is the 2-D BM3DELBP.
    profile : {"default", "quality"}
        Of the built-in BM3D.
    denoiser : {"native", "reference"}
        "reference" calls the `bm3d` package, on the CPU.
    value_range, and all that follow it
        As for `GLCM3D`.
    """


class FusedTexture(FusedRecipe, Descriptor):
    """`BM3DELBP3D`, then `IGLCM3D`, with the parameters of both: 200 values.

    Examples
    --------
    >>> import numpy as np
    >>> FusedTexture().transform(np.random.default_rng(0).random((2, 12, 12, 12))).shape
    (2, 200)
    """


class IBSITexture(IbsiRecipe, Descriptor):
    """The 3-D texture and first-order features of IBSI, with its tags as columns: 177 values.

    They are those of Zwanenburg et al., "The Image Biomarker Standardization Initiative" (2020),
    at distance 1. The region's bounding box must fit in memory.

    Parameters
    ----------
    families : sequence of str, default all
        Of "glcm", "glrlm", "glszm", "gldzm", "ngtdm", "ngldm", "stats" and "histogram".
    aggregations : sequence of str, default ("avg", "comb")
        Of "glcm" and "glrlm": the average over the directions, ``_3D_avg``; the values of their
        merged matrix, ``_3D_comb``; and "dir" for each one's own, ``_3D_dir0`` to ``_3D_dir12``
        in the order of `gpuvoltex.DIRECTIONS`.
    levels, bin_width, value_range, and all that follow it
        As for `GLCM3D`. "stats" takes the values themselves, and never clips them.

    Examples
    --------
    >>> import numpy as np
    >>> halves = np.indices((4, 4, 4))[0] // 2
    >>> zones = IBSITexture(families=["glszm"], levels=2)
    >>> row = dict(zip(zones.get_feature_names_out(), zones.transform([halves])[0]))
    >>> float(row["szm_lze_3D"])  # The mean squared size of two zones of 32 voxels.
    1024.0
    """


class LBP2D(LbpRecipe, Descriptor):
    """A 9-bin histogram of plain local binary patterns for each xy slice: 576 values at 64³.

    All samples must have one depth, which `fit` or else the latest `transform` notes for the
    columns' names. Its parameters are those of `GLCM3D` from `value_range` on.

    Attributes
    ----------
    depth_ : int
        The number of slices that `fit` saw.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the samples' voxel size, whether all are masked, and the depth of the first."""
        items = items_of(X)
        if not items:
            raise ValueError("there are no samples to fit")
        self.remember(items)
        if isinstance(first := next(samples_of(items[:1], self.plan())), SampleError):
            raise first
        self.depth_: int = first.values.shape[0]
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
