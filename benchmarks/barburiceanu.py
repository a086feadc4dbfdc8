"""The tables of Barburiceanu, Terebes and Meza (2021): five descriptors by three classifiers."""

import argparse
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

import gpuvoltex as gv
from benchmarks.report import table

CLASSIFIERS = ("svm", "knn", "rf")


def percent(found: Any) -> str:
    accuracies = 100 * found.splits["accuracy"]
    return f"{accuracies.mean():.1f}" + f" ± {accuracies.std():.1f}" * (len(accuracies) > 1)


def features_of(volumes: Any, **scale: Any) -> dict[str, Any]:
    """Three of the five are columns of the fused descriptor, which is so computed once."""
    fused = gv.FusedTexture(**scale).set_output(transform="pandas").transform(volumes)
    parts = {
        kind.__name__: fused[kind().get_feature_names_out()]
        for kind in (gv.GLCM3D, gv.IGLCM3D, gv.BM3DELBP3D)
    }
    return {**parts, "LBP2D": gv.LBP2D(**scale).transform(volumes), "FusedTexture": fused}


def _experiment(
    title: str, volumes: Any, labels: Any, features: dict[str, Any], epochs: int, options: Any
) -> None:
    rows = [
        [
            f"`{name}`",
            *(
                percent(gv.evaluate(gv.classifier(kind), X, labels, repeats=options.splits))
                for kind in CLASSIFIERS
            ),
        ]
        for name, X in features.items()
    ]
    print(
        f"{title}: {len(labels)} volumes of {len(set(labels))} classes, {options.splits} splits"
        " of 75/25\n"
    )
    print(table(["accuracy, %", *CLASSIFIERS], rows), flush=True)
    if not options.cnn_splits or not importlib.util.find_spec("torch"):
        print("The CNN is skipped: it needs PyTorch, and --cnn-splits above 0.\n")
        return
    from benchmarks.cnn import SmallCnn

    found = gv.evaluate(SmallCnn(epochs), volumes, labels, repeats=options.cnn_splits)
    print(
        f"The CNN, {epochs} epochs, {options.cnn_splits} split(s): {percent(found)}\n", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.barburiceanu", description=__doc__)
    parser.add_argument(
        "--folder", type=Path, help="a folder of classes, such as RFAI's; else the generated set"
    )
    parser.add_argument("--splits", type=int, default=100)
    parser.add_argument("--cnn-splits", type=int, default=5)
    parser.add_argument(
        "--per-class", type=int, default=10, help="generated, under each of four distortions"
    )
    options = parser.parse_args()
    if options.folder:
        found = gv.datasets.load_folders(options.folder)
        volumes = np.array([gv.read(path).array for path in found.volumes])
        _experiment(
            options.folder.name,
            volumes,
            found.labels,
            features_of(volumes, value_range=(0, 255)),
            30,
            options,
        )
        return
    made = gv.datasets.make_textures(options.per_class, distortions=gv.datasets.DISTORTIONS[:4])
    features = features_of(made.volumes, value_range=(0, 255))
    first = np.char.startswith(made.labels, "interpolated")
    some = {name: X[first] for name, X in features.items()}
    _experiment(
        "Generated, interpolated family", made.volumes[first], made.labels[first], some, 15, options
    )
    _experiment("Generated, all families", made.volumes, made.labels, features, 30, options)


if __name__ == "__main__":
    main()
