"""gpuvoltex demo."""

import time
from typing import Any

from gpuvoltex.cli.options import Running


def demo(running: Running) -> None:
    """Generate solid textures, describe them, train a classifier, and label new ones."""
    import gpuvoltex as gv
    from gpuvoltex import backends

    descriptor = gv.FusedTexture()
    running.apply_to(descriptor)
    kinds: dict[str, Any] = {"families": ["interpolated"], "distortions": ["normal", "noisy"]}
    known = gv.datasets.make_textures(5, seed=1, **kinds)
    new = gv.datasets.make_textures(2, seed=2, **kinds)
    descriptor.transform(known.volumes[:1])  # Compiles, so that the time below is the work's.
    started = time.perf_counter()
    features = descriptor.transform(known.volumes)
    each = (time.perf_counter() - started) / len(features)
    print(
        f"{len(features)} generated volumes of 64 x 64 x 64 gave {features.shape[1]} features each,"
        f" in {1e3 * each:.1f} ms a volume on the {backends.select(running.backend).name} backend."
    )
    model = gv.classifier("svm").fit(features, known.labels)
    right = model.predict(descriptor.transform(new.volumes)) == new.labels
    print(f"An SVM trained on them labels {right.sum()} of {len(right)} new volumes right:\n")
    for name in model.classes_:
        print(f"  {name:<28}{right[new.labels == name].sum()} of {(new.labels == name).sum()}")
