"""Segmenting a scan by the texture of its patches."""

import logging
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.checks import whole_number
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.core.memory import stays_on_disk
from gpuvoltex.core.paging import release, spool
from gpuvoltex.core.progress import tracked
from gpuvoltex.core.slabs import batched
from gpuvoltex.core.volume import Volume
from gpuvoltex.descriptors.inputs import items_of, named_volume
from gpuvoltex.engine.plan import Plan, patch_halo
from gpuvoltex.learn import scan_scales
from gpuvoltex.learn.examples import Examples, path_column
from gpuvoltex.learn.lookups import descriptors_in, restored, with_rows
from gpuvoltex.learn.patch_rows import grey_scales, plans_of, usable_rows
from gpuvoltex.learn.training_patches import TrainingSet, training_set, unmasked
from gpuvoltex.learn.votes import NO_VOTE, reaches, spread_votes
from gpuvoltex.regions.labels import box_of_mask
from gpuvoltex.regions.patches import Patching, Scales, patch_at
from gpuvoltex.regions.scans import Scan

_VOXELS_AT_A_TIME = 2**24
_LEAST_FROM_A_SCAN = 8


class Segmenter(BaseEstimator):
    """Gives each voxel of a scan the class of the patches around it.

    All of a scan's patches are on one grey scale, so that brightness counts too. That is the scan's
    own or a training scan's, whichever makes them most like the training patches. A mask says only
    where to learn or to answer: patches are whole, and only NaN and resegmentation leave voxels out
    of them.

    Parameters
    ----------
    estimator : a pipeline that starts with a descriptor and ends in a classifier
        It learns and labels the patches.
    patch : int or (z, y, x), default 32
        The size of a patch, in voxels.
    step : int or (z, y, x), default half of `patch`
        Between the patches that `predict` takes. A smaller one finds finer borders, more slowly.
    n_patches : int, default 300
        How many of each class to learn from, in equal parts from each scan.
    random_state : int, RandomState or None, default 0
        Seeds the choice of training patches.

    Attributes
    ----------
    estimator_ : the fitted estimator
    classes_ : array
    patch_ : (z, y, x)
        The size that it learned from, which is less than `patch` if the scans were thinner.
    codes_ : array
        What stands for each class in a predicted volume: a painted label stays as it is, and
        other classes are numbered from 1.
    """

    def __init__(
        self,
        estimator: Any,
        patch: int | Sequence[int] = 32,
        step: int | Sequence[int] | None = None,
        *,
        n_patches: int = 300,
        random_state: Any = 0,
    ) -> None:
        self.estimator, self.patch, self.step = estimator, patch, step
        self.n_patches, self.random_state = n_patches, random_state

    def patching(self) -> Patching:
        if (patching := Patching.checked(self.patch, self.step)) is None:
            raise ValueError("a Segmenter needs the size of a patch")
        if self.step is None:
            return Patching(patching.size, tuple(max(side // 2, 1) for side in patching.size))
        if np.greater(patching.step, patching.size).any():
            raise ValueError(f"a step of {self.step} leaves gaps between patches of {self.patch}")
        return patching

    def training_set(self, X: Any, y: Any = None, groups: Any = None) -> TrainingSet:
        """The patches that `fit` would learn from, with their features."""
        items = items_of(X)
        scans = replace(Examples.of_scans(items, path_column(items)), are_patches=True)
        given = [None] * len(items) if y is None else list(y)
        if not items or len(given) != len(items):
            raise ValueError(f"there are {len(items)} scans, but y has {len(given)} items")
        classes = [own if isinstance(own, str) else "" for own in given]
        grouping = scans.grouped(groups, scans.columns, classes)
        return self.training_set_of(replace(scans, labels=given, grouping=grouping))

    def training_set_of(self, scans: Examples) -> TrainingSet:
        """From scans whose labels are what `fit` takes as y."""
        count = len(scans.names)
        most = max(
            whole_number("n_patches", self.n_patches) // count,
            min(_LEAST_FROM_A_SCAN, self.n_patches),
        )
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        given = [None] * count if scans.labels is None else list(scans.labels)
        return training_set(self.estimator, scans, given, self.patching(), most, rng)

    @shared_parameters
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn from the patches around the painted voxels of some scans.

        Parameters
        ----------
        {X_volumes}
        y : sequence, optional
            For each scan, a label volume or its path, in which 0 is unpainted; or one class for all
            of it. By default each scan's mask is its label volume.
        {groups}

        Returns
        -------
        self
        """
        training = self.training_set(X, y, groups)
        return self.adopt(training.examples.fit(clone(training.model)), training)

    @classmethod
    def around(cls, fitted: Any, patch: Any, step: Any = None) -> Self:
        """From an estimator that was fitted on whole volumes of the size of a patch."""
        segmenter = cls(None, patch, step).adopt(fitted)
        return segmenter.set_params(estimator=clone(segmenter.estimator_))

    def adopt(self, fitted: Any, training: TrainingSet | None = None) -> Self:
        """Take an estimator that was fitted elsewhere, on this training set."""
        self.estimator_, self.classes_ = restored(fitted), np.asarray(fitted.classes_)
        self.patch_ = training.patch if training else self.patching().size
        self.grey_scales_ = training.grey_scales if training else None
        # A class from a CSV file is text, even if it is a number.
        names = list(map(str, self.classes_.tolist()))
        numbered = all(re.fullmatch(r"-?[1-9]\d{0,8}", name) for name in names)
        codes = np.array(names, int) if numbered else np.arange(1, len(names) + 1)
        self.codes_ = codes.astype(np.min_scalar_type(codes.max()) if codes.min() > 0 else np.int32)
        return self

    @shared_parameters
    def predict(self, X: Any, progress: bool = False) -> list[NDArray[Any]]:
        """Segment each scan.

        Parameters
        ----------
        {X_volumes}
        progress : bool, default False
            Show on stderr how many patches are done.

        Returns
        -------
        list of arrays
            A volume of `codes_` for each scan, on the scan's own grid. It is 0 outside the mask, at
            NaN, and where the estimator gives none of its classes.
        """
        check_is_fitted(self)
        plans, found = plans_of(self.estimator_, fitted=True), []
        for number, item in enumerate(items_of(X)):
            with named_volume(number, item, plans[0]) as (name, volume):
                found.append(self._segmented(volume, name, plans, progress))
        return found

    def _segmented(
        self, volume: Volume, name: str, plans: list[Plan], progress: bool
    ) -> NDArray[Any]:
        patching = Patching(self.patch_, tuple(map(min, self.patching().step, self.patch_)))
        uncut = Scan.checked(volume, name)
        if (labels := to_host(uncut.labels)) is not None:
            box_of_mask(labels)  # Refuses an empty mask.
        scan, grid = unmasked(uncut, plans[0])
        scan = scan.shared()
        if patching.size_in(scan.shape) != patching.size:
            caution = f"it is thinner than the patches of {self.patch_} that the model learned from"
            warnings.warn(f"{name}: {caution}", TextureWarning, stacklevel=3)
        scales, halo = self._grey_scales(scan, patching, plans), patch_halo(plans, scan)
        count = math.prod(map(len, patching.starts(scan.shape)))
        patches = (
            patch_at(box, scan, scales, halo)
            if labels is None or reaches(box, labels, scan, grid, patching)
            else None
            for box in tracked(patching.boxes(scan), count, "Patches", progress)
        )
        chunk = max(_VOXELS_AT_A_TIME // math.prod(patching.size_in(scan.shape)), 1)
        votes = [self._votes(some, plans) for some in batched(patches, min(chunk, 2**13))]
        shape, codes = uncut.values.shape, np.append(self.codes_, np.zeros(2, self.codes_.dtype))

        def tiles() -> Iterator[tuple[int, int, NDArray[Any]]]:
            for planes, winners in spread_votes(np.concatenate(votes), scan, grid, patching, shape):
                values = to_host(uncut.values[planes])
                inside = values == values
                if labels is not None:
                    inside &= labels[planes] != 0
                yield planes.start, 0, codes[winners] * inside
                release(uncut.values, labels)

        if stays_on_disk(shape, codes.itemsize, plans[0].backends.max_memory):
            return spool(shape, tiles()).reshape(np.shape(volume.array))
        return np.concatenate([tile for *_, tile in tiles()]).reshape(np.shape(volume.array))

    def _grey_scales(self, scan: Scan, patching: Patching, plans: list[Plan]) -> Scales:
        own, descriptors = grey_scales(scan, plans), descriptors_in(self.estimator_)
        if self.grey_scales_ is None:
            return own
        fixed = [
            one for one, descriptor in zip(plans, descriptors, strict=True) if not descriptor.learns
        ]
        starts = patching.starts(scan.shape)
        places = np.random.default_rng(0).integers(
            list(map(len, starts)), size=(scan_scales.PATCHES_TRIED, 3)
        )
        corners = sorted(
            {tuple(along[n] for along, n in zip(starts, place, strict=True)) for place in places}
        )
        boxes = (patching.box_at(corner, scan.shape) for corner in corners)
        patches = [
            patch for box in boxes if (patch := patch_at(box, scan, own, patch_halo(plans, scan)))
        ]
        chosen = scan_scales.nearest_to_training(own, patches, fixed, self.grey_scales_)
        if (scan_scales.ranges_of(own, fixed) != self.grey_scales_["ranges"]).any():
            low, high = chosen[fixed[0].grey_scale][:2]
            which = "its own grey scale" if chosen is own else "the training scan's grey scale"
            message = "%s: segmented on %s, %g to %g, on which it looks most like the training set"
            logging.getLogger("gpuvoltex").warning(message, scan.name, which, low, high)
        return chosen

    def _votes(self, patches: list[Any], plans: list[Plan]) -> NDArray[np.intp]:
        """Each patch's place in `classes_`, or one past them. Too small a region has no vote."""
        votes = np.full(len(patches), NO_VOTE)
        present = np.flatnonzero([patch is not None for patch in patches])
        usable, tables, _ = usable_rows([patches[n] for n in present], plans)
        if len(usable):
            chosen = [patches[n] for n in present[usable]]
            places = {name: place for place, name in enumerate(self.classes_.tolist())}
            answers = with_rows(self.estimator_, chosen, tables).predict(chosen).tolist()
            votes[present[usable]] = [places.get(answer, len(places)) for answer in answers]
        return votes


def patch_model(model: Any) -> Any:
    """What labels one patch or volume."""
    return model.estimator_ if isinstance(model, Segmenter) else model
