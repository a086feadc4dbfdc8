"""Telling T1, T2 and FLAIR apart on 32³ patches of brain scans, one subject held out at a time."""

import csv
import warnings
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage
from sklearn.base import clone
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline, make_union

import gpuvoltex as gv
from benchmarks.barburiceanu import CLASSIFIERS, features_of
from benchmarks.inputs import data_folder, resampled_volume
from benchmarks.report import table
from gpuvoltex.learn.lookups import computed_once
from gpuvoltex.learn.splits import fit_in_groups, taken

SIDE = 32
COMMON_SIZE = 1
CODES = 500_000


class Patches(NamedTuple):
    volumes: list[Any]
    labels: Any
    subjects: Any
    spacings: Any


def _patches(resample: float | None = None) -> Patches:
    if (data := data_folder()) is None:
        raise SystemExit("set GPUVOLTEX_TEST_DATA to the folder that holds mri_contrast_native")
    rows = []
    with (data / "mri_contrast_native" / "labels.csv").open() as file:
        for entry in csv.DictReader(file):
            scan = gv.read(data / "mri_contrast_native" / entry["path"])
            if resample:
                scan = resampled_volume(scan, resample)
            for corner in np.ndindex(*(side // SIDE for side in scan.array.shape)):
                patch = scan.array[tuple(slice(SIDE * n, SIDE * (n + 1)) for n in corner)]
                rows.append((patch.copy(), entry["label"], entry["subject"], scan.spacing))
    volumes, *columns = zip(*rows, strict=True)
    return Patches(list(volumes), *map(np.array, columns))


def _descriptor_table(patches: Patches) -> str:
    def score(model: Any, X: Any) -> str:
        return (
            f"{100 * gv.evaluate(model, X, patches.labels, groups=patches.subjects).accuracy:.1f}"
        )

    fixed = {f"`{name}`": X for name, X in features_of(patches.volumes).items()}
    fixed["`FusedTexture(noise_sigma=0)`"] = gv.FusedTexture(noise_sigma=0).transform(
        patches.volumes
    )
    fixed["`IBSITexture`"] = gv.IBSITexture().transform(patches.volumes)
    fixed["voxel size alone"] = patches.spacings.round(3)
    rows = [
        [name, *(score(gv.classifier(kind), X) for kind in CLASSIFIERS)]
        for name, X in fixed.items()
    ]
    for learned in (gv.TreeLBP3D(), gv.DominantLBP3D()):
        models = (make_pipeline(learned, gv.classifier(kind)) for kind in CLASSIFIERS)
        rows.append(
            [f"`{type(learned).__name__}`", *(score(model, patches.volumes) for model in models)]
        )
    return table(["accuracy, %", *CLASSIFIERS], rows)


def _candidates(patches: Patches) -> dict[str, Any]:
    plain, tree = gv.FusedTexture(noise_sigma=0), gv.TreeLBP3D(radii=(1, 2), n_codes=CODES)
    fine = gv.FusedTexture(noise_sigma=0, radii=(1, 2, 3), percentiles=(1, 99))
    descriptors = {
        "fused": gv.FusedTexture(),
        "fused, not denoised": plain,
        "that at radii 1, 2, 3 and percentiles 1, 99": fine,
        "trees at radii 1, 2": tree,
        "the last two together": make_union(fine, tree),
    }
    return {
        name: computed_once(make_pipeline(d, gv.classifier()), patches.volumes)
        for name, d in descriptors.items()
    }


def _chosen_inside(patches: Patches, candidates: dict[str, Any]) -> str:
    right, winners = 0, Counter[str]()
    for train, test in LeaveOneGroupOut().split(patches.labels, groups=patches.subjects):
        X, y, groups = taken(patches.volumes, train), patches.labels[train], patches.subjects[train]
        inner = {
            name: gv.evaluate(model, X, y, groups=groups, cv=3).accuracy
            for name, model in candidates.items()
        }
        winners[best := max(inner, key=inner.__getitem__)] += 1
        model = fit_in_groups(clone(candidates[best]), X, y, groups)
        right += (model.predict(taken(patches.volumes, test)) == patches.labels[test]).sum()
    share = right / len(patches.labels)
    return f"Chosen inside each training fold: {share:.1%}. Winners: {dict(winners)}\n"


def _novelty_table(patches: Patches, models: dict[str, Any]) -> str:
    def rates(model: Any, unknown: str) -> str:
        away = np.zeros(len(patches.labels), bool)
        for train, test in LeaveOneGroupOut().split(patches.labels, groups=patches.subjects):
            known = train[patches.labels[train] != unknown]
            fitted = gv.OpenSetClassifier(model).fit(
                taken(patches.volumes, known), patches.labels[known], patches.subjects[known]
            )
            away[test] = fitted.predict(taken(patches.volumes, test)) == "other"
        novel = patches.labels == unknown
        return f"{100 * away[novel].mean():.0f} / {100 * away[~novel].mean():.0f}"

    contrasts = sorted(set(patches.labels))
    rows = (
        [name, *(rates(model, unknown) for unknown in contrasts)] for name, model in models.items()
    )
    return table(
        ["% turned away, unknown / known", *(f"without {name}" for name in contrasts)], rows
    )


def _with_a_hot_voxel(patch: Any, times: float) -> Any:
    hot = patch.astype(np.float32)
    hot[SIDE // 2, SIDE // 2, SIDE // 2] = hot.min() + times * np.ptp(hot)
    return gv.Volume(hot, spacing=(COMMON_SIZE,) * 3)


def _finer_in_plane(patch: Any) -> Any:
    finer = ndimage.zoom(patch, (1, 2, 2), order=3, mode="nearest", grid_mode=True)
    return gv.Volume(finer, spacing=(COMMON_SIZE, COMMON_SIZE / 2, COMMON_SIZE / 2))


def _changed_scans_table(patches: Patches) -> str:
    """Models learn from the patches as they are, and are tested on changed ones."""
    plain = [gv.Volume(patch, spacing=(COMMON_SIZE,) * 3) for patch in patches.volumes]
    tested = {
        "unchanged": plain,
        **{
            f"one voxel at {n}×": [_with_a_hot_voxel(p, n) for p in patches.volumes]
            for n in (2, 4, 20)
        },
        "half the voxel size": list(map(_finer_in_plane, patches.volumes)),
    }
    fixed = {"percentiles": (0, 100), "resample": None}
    descriptors = gv.FusedTexture(), gv.FusedTexture(**fixed), gv.GLCM3D(), gv.GLCM3D(**fixed)  # type: ignore[arg-type]
    rows = []
    for descriptor in descriptors:
        descriptor.fit(plain)
        features = {name: descriptor.transform(scans) for name, scans in tested.items()}
        right = Counter[str]()
        for train, test in LeaveOneGroupOut().split(patches.labels, groups=patches.subjects):
            model = gv.classifier().fit(
                features["unchanged"][train], patches.labels[train], patches.subjects[train]
            )
            right.update(
                {
                    n: (model.predict(X[test]) == patches.labels[test]).sum()
                    for n, X in features.items()
                }
            )
        rows.append([f"`{descriptor}`", *(f"{100 * right[n] / len(plain):.1f}" for n in tested)])
    return table(["accuracy, %", *tested], rows)


def main() -> None:
    warnings.simplefilter("ignore", gv.TextureWarning)
    print(_changed_scans_table(_patches(COMMON_SIZE)), flush=True)
    for resample in (COMMON_SIZE, None):
        patches = _patches(resample)
        grid = f"resampled to {resample} mm" if resample else "as scanned"
        print(f"{len(patches.labels)} patches of {len(set(patches.subjects))} subjects, {grid}\n")
        print(_descriptor_table(patches), flush=True)
    candidates = _candidates(patches)
    print(_chosen_inside(patches, candidates), flush=True)
    print(
        _novelty_table(
            patches, {name: candidates[name] for name in ("fused", "trees at radii 1, 2")}
        )
    )


if __name__ == "__main__":
    main()
