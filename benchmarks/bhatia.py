"""The tables of Bhatia, Kale and Peng (2019): tree against dominant patterns, by distortion."""

import argparse
from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline

import gpuvoltex as gv
from benchmarks.report import table
from gpuvoltex.datasets import DISTORTIONS, FAMILIES, Dataset, load_folders, make_textures


def _accuracies(case: Dataset, splits: int, codes: int) -> str:
    descriptors: list[Any] = [gv.TreeLBP3D(), gv.DominantLBP3D(), gv.TreeLBP3D(invariant=True)]
    models = (make_pipeline(d.set_params(n_codes=codes), gv.classifier("svm")) for d in descriptors)
    found = (
        gv.evaluate(model, case.volumes, case.labels, repeats=splits, test_size=0.5)
        for model in models
    )
    return " / ".join(f"{100 * each.accuracy:.0f}" for each in found)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.bhatia", description=__doc__)
    parser.add_argument(
        "--folders",
        nargs="+",
        type=Path,
        help="a folder of classes for each test case, such as RFAI's",
    )
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument(
        "--codes", type=int, default=gv.TreeLBP3D().n_codes, help="sampled for each fit"
    )
    options = parser.parse_args()
    size = options.splits, options.codes
    print(
        f"Accuracy in %, as tree / dominant / invariant tree, over {options.splits} splits of"
        " 50/50\n"
    )
    if options.folders:
        print(
            table(
                ["case", ""],
                ([f.name, _accuracies(load_folders(f), *size)] for f in options.folders),
            )
        )
        return
    rows = (
        [
            family,
            *(
                _accuracies(make_textures(families=[family], distortions=[d]), *size)
                for d in DISTORTIONS
            ),
        ]
        for family in FAMILIES
    )
    print(table(["generated", *DISTORTIONS], rows))


if __name__ == "__main__":
    main()
