"""Habitats: the parts of a cohort's regions that have a texture in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.cautions import counted, listed
from gpuvoltex.core.checks import whole_number
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.descriptors.docstrings import documented
from gpuvoltex.descriptors.inputs import headers_of, items_of, named_volume
from gpuvoltex.features.operands import Operands
from gpuvoltex.learn.features import Floats, scale_of, z_scores
from gpuvoltex.maps.recipe import MapRecipe, Prepared
from gpuvoltex.regions.labels import only_region
from gpuvoltex.regions.scans import Scan
from gpuvoltex.regions.spacing import common_voxel_size, geometry_of

_SAMPLED_VOXELS, _FEWEST_OF_A_REGION = 200_000, 200
_SCALE_PERCENTILES = 0.5, 99.5
_MOST_CLUSTERS, _STARTS = 255, 4


class _Mapped(NamedTuple):
    core: NDArray[np.bool_]
    """The voxels whose whole window lies in the region."""
    rows: Floats
    """Their features."""


@dataclass(eq=False, repr=False)
class _Settings(MapRecipe):
    n_clusters: int = 3
    features: str | Sequence[str] = field(
        default=("stat_mean", "variance", "contrast", "correlation", "homogeneity"), kw_only=True
    )
    random_state: Any = field(default=0, kw_only=True)


@documented
class Habitats(_Settings, TransformerMixin, BaseEstimator):
    """Cluster the voxels of a cohort's regions by their texture maps, with k-means.

    A window that is cut by the region's edge has other statistics, and would make the rim a
    habitat. So only whole windows are clustered, and any other voxel takes the habitat of the
    nearest of those. All scans share one grey scale, so MR needs `normalize`.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, features)
        In the maps' own units. Habitats are numbered from 1, in the order of their first feature.
    map_names_ : list of str
    value_range_ : (low, high)
        The cohort's grey scale.
    {attributes}

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(8, 16, 32))
    >>> noise[..., 16:] *= 5
    >>> (labels,) = Habitats(2, features=["contrast"]).fit([noise]).predict([noise])
    >>> labels[4, 8, [0, -1]].tolist()
    [1, 2]
    """

    @shared_parameters
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the habitats, from an equal sample of each region's voxels.

        Parameters
        ----------
        {X_volumes y_ignored}

        Returns
        -------
        self
        """
        items, count = items_of(X), whole_number("n_clusters", self.n_clusters, 2, _MOST_CLUSTERS)
        if not items:
            raise ValueError("there are no samples to find habitats in")
        scans, random = list(filter(None, headers_of(items))), check_random_state(self.random_state)
        self.masked_ = bool(scans) and all(s.mask is not None for _, s in scans)
        self.voxel_size_ = None
        if self.finds_voxel_size():
            self.voxel_size_ = common_voxel_size([geometry_of(*named) for named in scans])
        share = max(_SAMPLED_VOXELS // len(items), _FEWEST_OF_A_REGION)

        def drawn(rows: Floats) -> Floats:
            return rows[random.randint(len(rows), size=share)]

        self.value_range_ = self.value_range or self._common_range(
            [drawn(v) for v in self._each(items, _values_in)]
        )
        rows = np.concatenate([drawn(m.rows) for m in self._each(items, self._mapped)])
        self.map_names_, self.scale_ = self.map_names(), scale_of(rows)
        if (distinct := len(np.unique(rows, axis=0))) < count:
            raise ValueError(
                f"the maps have only {counted(distinct, 'different value')}, which is too few for"
                f" {count} habitats"
            )
        points = z_scores(rows, self.scale_)
        centres = KMeans(count, n_init=_STARTS, random_state=random).fit(points).cluster_centers_
        self.cluster_centers_ = (centres * self.scale_[1] + self.scale_[0])[centres[:, 0].argsort()]
        return self

    @shared_parameters
    def predict(self, X: Any) -> list[NDArray[np.uint8]]:
        """Give each voxel of each region its habitat.

        Parameters
        ----------
        {X_volumes}

        Returns
        -------
        list of uint8 arrays
            Each lies on its scan's own grid. Habitats count from 1, and 0 is outside the region.
        """
        check_is_fitted(self)
        return list(self._each(items_of(X), self._labelled))

    @shared_parameters
    def transform(self, X: Any) -> Floats:
        """Give each habitat's share of each region.

        Parameters
        ----------
        {X_volumes}

        Returns
        -------
        array of shape (n, n_clusters)
        """
        check_is_fitted(self)
        return np.array(list(map(self.shares_in, self._each(items_of(X), self._labelled))))

    def shares_in(self, labels: NDArray[np.uint8]) -> Floats:
        """Give each habitat's share of one region.

        Parameters
        ----------
        labels : array
            One of those that `predict` gives.

        Returns
        -------
        array of shape (n_clusters,)
        """
        counts = np.bincount(labels[labels > 0], minlength=len(self.cluster_centers_) + 1)[1:]
        return counts / counts.sum()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the columns that `transform` gives.

        Parameters
        ----------
        input_features : ignored
            Pipelines pass it.

        Returns
        -------
        array of str
        """
        return np.array([f"habitat_{n + 1}_share" for n in range(self.n_clusters)], object)

    def _each(self, items: list[Any], work: Any) -> Iterator[Any]:
        """One scan is in memory at a time."""
        plan = self.plan()
        for number, item in enumerate(items):
            with named_volume(number, item, plan) as (name, volume):
                only_region(scan := Scan.checked(volume, name))
                found = work(scan, self.prepared(scan, whole=False))
            yield found.reshape(np.shape(volume.array)) if work == self._labelled else found

    def _common_range(self, samples: list[Floats]) -> tuple[float, float]:
        for percentiles in self.percentiles or _SCALE_PERCENTILES, (0, 100):
            low, high = np.percentile(np.concatenate(samples), percentiles).tolist()
            if low < high:
                return low, high
        raise ValueError(f"every voxel of the regions is {low:g}, so they have no habitats")

    def _mapped(self, scan: Scan, prepared: Prepared) -> _Mapped:
        recipe = MapRecipe(**{name: getattr(self, name) for name in MapRecipe.__dataclass_fields__})
        recipe = replace(recipe, value_range=self.value_range_)
        mapper = recipe.mapper(prepared.spacing, scan.slice_axis)
        sides = [
            2 * own + 1 if side > 1 else 1
            for own, side in zip(mapper.radii, scan.shape, strict=True)
        ]
        core = ndimage.minimum_filter(_region_of(prepared), sides, mode="constant")
        if not core.any():
            raise ValueError(
                f"its region holds no whole window of {' x '.join(map(str, sides))} voxels; choose"
                ' a smaller radius, or dimensions="2D"'
            )
        operands = Operands(
            prepared.values, prepared.mask, self.backend, "volume", 3, self.max_memory
        )
        maps = recipe.maps_of(operands, mapper)
        rows = np.column_stack([to_host(own)[core] for own in maps.values()]).astype(float)
        if not (known := np.isfinite(rows).all(axis=1)).any():
            raise ValueError(f"no window of its region has all of {listed(list(maps), 3)}")
        core[core] = known
        return _Mapped(core, rows[known])

    def _labelled(self, scan: Scan, prepared: Prepared) -> NDArray[np.uint8]:
        core, rows = self._mapped(scan, prepared)
        habitats = np.zeros(core.shape, np.uint8)
        points, centres = (z_scores(own, self.scale_) for own in (rows, self.cluster_centers_))
        habitats[core] = pairwise_distances_argmin(points, centres) + 1
        nearest = ndimage.distance_transform_edt(~core, prepared.spacing, False, True)
        habitats, inside, grid = habitats[tuple(nearest)], _region_of(prepared), prepared.grid
        places = [np.arange(side, dtype=float) for side in scan.shape]
        if grid:
            places = [
                (own - a) / b for own, a, b in zip(places, grid.starts, grid.steps, strict=True)
            ]
        places = [
            np.rint(own).astype(int) - start
            for own, start in zip(places, prepared.corner, strict=True)
        ]
        is_near = [
            (own >= -1) & (own <= side) for own, side in zip(places, core.shape, strict=True)
        ]
        nearest = np.ix_(
            *(
                own[near].clip(0, side - 1)
                for own, near, side in zip(places, is_near, core.shape, strict=True)
            )
        )
        box, labels = np.ix_(*is_near), np.zeros(scan.shape, np.uint8)
        # Resampling moves a mask's edge, so the scan's own mask decides unless a step changed it.
        steps = self.preprocessing()
        if scan.labels is None or steps.ring:
            inside = inside[nearest]
        else:
            inside = (to_host(scan.labels[box]) != 0) & (
                inside[nearest] if steps.resegmentation else True
            )
        labels[box] = habitats[nearest] * (inside & to_host(scan.values[box] == scan.values[box]))
        return labels


def _region_of(prepared: Prepared) -> NDArray[np.bool_]:
    known = to_host(prepared.values == prepared.values)
    return known if prepared.mask is None else known & to_host(prepared.mask)


def _values_in(_scan: Scan, prepared: Prepared) -> Floats:
    if not (inside := _region_of(prepared)).any():
        raise ValueError("no voxel is left in its region")
    return to_host(prepared.values)[inside].astype(float)
