"""Segmenting a scan by the texture of its patches."""

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.checks import whole_number
from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.core.labels import checked_column, encoded
from gpuvoltex.core.memory import stays_on_disk
from gpuvoltex.core.paging import release, spool
from gpuvoltex.core.progress import tracked
from gpuvoltex.core.volume import Volume
from gpuvoltex.descriptors.inputs import items_of, named_volume
from gpuvoltex.descriptors.pipeline import Pipeline
from gpuvoltex.learn import blocks, painting
from gpuvoltex.learn.examples import Examples
from gpuvoltex.learn.lookups import given_rows, restored, with_rows
from gpuvoltex.learn.patch_rows import grey_scales, pipelines_of, usable_rows
from gpuvoltex.learn.splits import fit_in_groups
from gpuvoltex.learn.votes import NO_VOTE, reaches, spread_votes
from gpuvoltex.preprocess import volumes
from gpuvoltex.preprocess.patches import Patch, Patching, Scan

_VOXELS_AT_A_TIME = 2**24
_LEAST_FROM_A_SCAN = 8


class Segmenter(BaseEstimator):
    """Gives each voxel of a scan the class of the patches around it.

    Every patch is on its scan's grey scale, so that brightness counts too. To compare it between
    scans, as in CT, give the descriptor a ``value_range``. A mask says only where to learn or to
    answer: patches are whole, and only NaN and resegmentation leave voxels out of them.

    Parameters
    ----------
    estimator : a pipeline that starts with a descriptor and ends in a classifier
    patch : int or (z, y, x), default 32
    step : int or (z, y, x), default half of `patch`
        Between the patches that `predict` takes. A smaller one finds finer borders, more slowly.
    n_patches : int, default 300
        How many of each class to learn from, in equal parts from each scan.
    random_state : int, RandomState or None, default 0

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

    def lesson(self, X: Any, y: Any = None, groups: Any = None) -> tuple[Any, Examples]:
        """The estimator, with what learns nothing already applied, and the patches to fit it on.

        A patch with NaN features is left out.
        """
        items, patching = items_of(X), self.patching()
        given = [None] * len(items) if y is None else list(y)
        if not items or len(given) != len(items):
            raise ValueError(f"there are {len(items)} scans, but y has {len(given)} items")
        most = max(
            whole_number("n_patches", self.n_patches) // len(items),
            min(_LEAST_FROM_A_SCAN, self.n_patches),
        )
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        pipelines = pipelines_of(self.estimator, fitted=False)
        drawn: list[tuple[Patch, Any, int]] = []
        first_listed: dict[bytes, int] = {}
        originals = []  # A scan that is listed twice goes by its first number.
        for number, item in enumerate(items):
            with named_volume(number, item, pipelines[0].max_memory) as (name, volume):
                paint, own_class = painting.paint_of(volume, given[number])
                scan = _unmasked(volume, name, pipelines[0])
                identity = painting.identity(scan.whole.values)
                originals.append(first_listed.setdefault(identity, number))
                scales = grey_scales(scan, pipelines)
                for label, box in painting.painted_boxes(scan, paint, patching, most, rng):
                    if sample := scan.patch(box):
                        drawn.append(
                            (
                                Patch(sample, scales),
                                label if own_class is None else own_class,
                                number,
                            )
                        )
                    scan.release()

        fixed = [pipeline for pipeline in pipelines if pipeline.families]
        usable, tables, reason = usable_rows([patch for patch, _, _ in drawn], fixed)
        if lost := {label for _, label, _ in drawn} - {drawn[n][1] for n in usable}:
            advice = '; for 2-D images, set planes="xy"' * (scan.shape[0] == 1)
            raise ValueError(
                f"every patch of the class {min(lost)!r} has NaN features: {reason}{advice}"
            )
        if not drawn:
            raise ValueError("all the painted patches are NaN, or were resegmented away")
        patches, labels, scans = map(list, zip(*(drawn[n] for n in usable), strict=True))
        corners = np.divide([patch.unplaced.corner for patch in patches], patching.size)
        owners = None if groups is None else checked_column(groups, len(items), "group")[scans]
        names = [patch.unplaced.name for patch in patches]
        examples = Examples(
            patches,
            labels,
            owners,
            names,
            places=np.column_stack([[originals[n] for n in scans], corners]),
        )
        return with_rows(self.estimator, patches, tables), examples

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn from the patches around the painted voxels of some scans.

        Parameters
        ----------
        X : sequence of arrays, paths and `Volume`s
        y : sequence, optional
            For each scan, a label volume or its path, in which 0 is unpainted; or one class for all
            of it. By default each scan's mask is its label volume.
        groups : a group for each scan, optional
        """
        model, examples = self.lesson(X, y, groups)
        classes, labels = encoded(examples.labels, len(examples.samples))
        groups, _ = blocks.groups_of(examples.places, labels, examples.groups)
        fitted = fit_in_groups(clone(model), examples.samples, classes[labels], groups)
        return self._adopt(fitted, examples.samples)

    @classmethod
    def around(cls, fitted: Any, patch: Any, step: Any = None, samples: Any = ()) -> Self:
        """From an estimator that was fitted on patches, or on whole volumes of their size."""
        return cls(clone(restored(fitted)), patch, step)._adopt(fitted, samples)

    def _adopt(self, fitted: Any, samples: Any) -> Self:
        self.estimator_, self.classes_ = restored(fitted), np.asarray(fitted.classes_)
        seen = [patch.unplaced.values.shape for patch in samples if isinstance(patch, Patch)]
        self.patch_ = tuple(np.max(seen or [self.patching().size], axis=0).tolist())
        # A class from a CSV file is text, even if it is a number.
        names = list(map(str, self.classes_.tolist()))
        numbered = all(re.fullmatch(r"-?[1-9]\d{0,8}", name) for name in names)
        codes = np.array(names, int) if numbered else np.arange(1, len(names) + 1)
        self.codes_ = codes.astype(np.min_scalar_type(codes.max()) if codes.min() > 0 else np.int32)
        return self

    def predict(self, X: Any, progress: bool = False) -> list[NDArray[Any]]:
        """A volume of `codes_` for each scan, on the scan's own grid.

        It is 0 outside the mask, at NaN, and where the estimator gives none of its classes.
        """
        check_is_fitted(self)
        pipelines, found = pipelines_of(self.estimator_, fitted=True), []
        for number, item in enumerate(items_of(X)):
            with named_volume(number, item, pipelines[0].max_memory) as (name, volume):
                found.append(self._segmented(volume, name, pipelines, progress))
        return found

    def _segmented(
        self, volume: Volume, name: str, pipelines: list[Pipeline], progress: bool
    ) -> NDArray[Any]:
        patching = Patching(self.patch_, tuple(map(min, self.patching().step, self.patch_)))
        uncut, labels = volumes.checked(volume, name)
        if labels is not None:
            labels = to_host(labels)
            volumes.around(labels)
        scan = _unmasked(volume, name, pipelines[0]).shared()
        if patching.size_in(scan.shape) != patching.size:
            caution = f"it is thinner than the patches of {self.patch_} that the model learned from"
            warnings.warn(f"{name}: {caution}", TextureWarning, stacklevel=3)
        scales = grey_scales(scan, pipelines)
        count = math.prod(map(len, patching.starts(scan.shape)))
        samples = (
            scan.patch(box) if labels is None or reaches(box, labels, scan, patching) else None
            for box in tracked(scan.boxes(patching), count, "Patches", progress)
        )
        chunk = max(_VOXELS_AT_A_TIME // math.prod(patching.size_in(scan.shape)), 1)
        votes = [
            self._votes([sample and Patch(sample, scales) for sample in some], pipelines)
            for some in iter(lambda: list(islice(samples, min(chunk, 2**13))), [])
        ]
        shape, codes = uncut.values.shape, np.append(self.codes_, np.zeros(2, self.codes_.dtype))

        def tiles() -> Iterator[tuple[int, int, NDArray[Any]]]:
            for planes, winners in spread_votes(np.concatenate(votes), scan, patching, shape):
                values = to_host(uncut.values[planes])
                inside = values == values
                if labels is not None:
                    inside &= labels[planes] != 0
                yield planes.start, 0, codes[winners] * inside
                release(uncut.values, labels)

        if stays_on_disk(shape, codes.itemsize, pipelines[0].max_memory):
            return spool(shape, tiles()).reshape(np.shape(volume.array))
        return np.concatenate([tile for *_, tile in tiles()]).reshape(np.shape(volume.array))

    def _votes(self, patches: list[Any], pipelines: list[Pipeline]) -> NDArray[np.intp]:
        """Each patch's place in `classes_`, or one past them. Too small a region has no vote."""
        votes = np.full(len(patches), NO_VOTE)
        present = np.flatnonzero([patch is not None for patch in patches])
        usable, tables, _ = usable_rows([patches[n] for n in present], pipelines)
        if len(usable):
            model, stand_ins = given_rows(self.estimator_, tables)
            places = {name: place for place, name in enumerate(self.classes_.tolist())}
            answers = model.predict(stand_ins).tolist()
            votes[present[usable]] = [places.get(answer, len(places)) for answer in answers]
        return votes


def patch_model(model: Any) -> Any:
    """What labels one patch or volume."""
    return model.estimator_ if isinstance(model, Segmenter) else model


def _unmasked(volume: Volume, name: str, pipeline: Pipeline) -> Scan:
    return Scan.of(pipeline.cutter.preprocessing, replace(volume, mask=None, mask_label=None), name)
