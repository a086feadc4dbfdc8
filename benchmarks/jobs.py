"""The jobs of the two papers, and every job by its name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from benchmarks import peers, radiomics_jobs
from benchmarks.contest import Contest, describing, inside_of, same_measures
from benchmarks.inputs import Input, ellipsoid, unequal_sides
from benchmarks.peers import Array

SIGMA = 18


def _close_features(
    first: Array, second: Array, share: float = 0.005, pixels: float = 1e-9
) -> None:
    """Within a share of each column's own size, or what a few pixels weigh in a histogram."""
    assert (abs(first - second) <= share * abs(first).max(axis=0) + pixels).all()


def _close_fused(first: Array, second: Array) -> None:
    assert_allclose(first[:, :120], second[:, :120], rtol=0, atol=0.003)
    _close_features(first[:, :120], second[:, :120], 0.1, 1e-4)
    _close_features(first[:, 120:], second[:, 120:])


def matrices(volumes: Array, mask: Array | None, levels: int) -> Contest:
    from_one, inside = peers.from_one(volumes, mask, levels), inside_of(volumes, mask)
    quantized = gv.quantize(volumes, levels, mask=mask, backend="numpy")

    def rival(count: Callable[..., Array]) -> Callable[[], list[Array]]:
        return lambda: [count(volume, inside, levels) for volume in from_one]

    def check(ours: Array, theirs: list[Array]) -> None:
        merged = np.array(
            [stack.sum(axis=1) for stack in theirs]
        )  # Their directions' order differs.
        assert_array_equal(ours.sum(axis=2), merged + merged.swapaxes(-1, -2))

    return Contest(
        quantized.astype(np.uint8) if mask is None else quantized,
        lambda data, backend: gv.cooccurrence(data, levels, backend=backend),
        {
            "pictologics": rival(peers.pictologics_matrices),
            "mahotas": rival(peers.mahotas_matrices),
        },
        check,
    )


def glcm(volumes: Array, mask: Array | None, levels: int) -> Contest:
    counting = matrices(volumes, mask, levels).rivals

    def rival(name: str) -> Callable[[], list[Array]]:
        return lambda: [peers.mahotas_measures(stack) for stack in counting[name]()]

    return Contest(
        volumes,
        describing(gv.GLCM3D, mask, levels=levels),
        {"pictologics + mahotas": rival("pictologics"), "mahotas": rival("mahotas")},
        same_measures,
        partial(assert_allclose, rtol=1e-9, atol=1e-6),
    )


def iglcm(volumes: Array, mask: Array | None, levels: int) -> Contest:
    return Contest(
        volumes, describing(gv.IGLCM3D, mask, levels=levels), backends_agree=_close_features
    )


def gradient(volumes: Array, _mask: None, _levels: int) -> Contest:
    def check(ours: tuple[Array, ...], theirs: list[list[Array]]) -> None:
        # The two Sobel filters weigh a plane by 22 and by 16, and differ a little in its shape.
        magnitude = np.sqrt(sum(part**2 for part in theirs[0])) * (22 / 16)
        assert abs(ours[0][0] - magnitude).mean() <= 0.06 * magnitude.mean() + 1e-3

    return Contest(
        volumes,
        lambda data, backend: gv.gradient(data, backend=backend),
        {"SciPy": lambda: [peers.scipy_gradient(volume) for volume in volumes]},
        check,
        lambda first, second: assert_allclose(first[0], second[0], atol=1e-4 * np.ptp(volumes)),
    )


def patterns(volumes: Array, mask: Array | None, _levels: int) -> Contest:
    def check(*_: Any) -> None:
        """The peer has plain LBP only, which is our RD at radius 1. Dither parts the ties."""
        part = volumes[0, :32].astype(float)
        part += np.random.default_rng(0).normal(0, 0.02 * np.ptp(part) or 1, part.shape)
        codes = peers.skimage_codes(part)[:, 1:-1, 1:-1].astype(int).ravel()
        ours = gv.BM3DELBP3D(noise_sigma=0, radii=[1], planes="xy").transform([part])[0, -9:]
        assert_allclose(ours, np.bincount(codes, minlength=10)[:9] / codes.size, atol=0.002)

    def rival() -> list[Array]:
        return [peers.skimage_codes(images) for v in volumes for images in peers.planes_of(v)]

    ours = describing(gv.BM3DELBP3D, mask, noise_sigma=0)
    return Contest(
        volumes, ours, {"scikit-image": rival}, check, partial(_close_features, pixels=1e-4)
    )


def bm3d(volumes: Array, _mask: None, _levels: int) -> Contest:
    """The slices of all three planes of a cube, and else those along z."""
    cube = len(set(volumes.shape[1:])) == 1
    images = np.concatenate([p for v in volumes for p in peers.planes_of(v)[: 3 if cube else 1]])
    clean = (images - np.float32(images.min())) * np.float32(
        255 / max(float(np.ptp(images)), 1e-30)
    )
    noisy = clean + np.random.default_rng(0).normal(0, SIGMA, clean.shape).astype(np.float32)

    def decibels_behind(ours: Array, theirs: Array) -> float:
        return float(10 * np.log10(np.mean((ours - clean) ** 2) / np.mean((theirs - clean) ** 2)))

    def check(ours: Array, theirs: Array) -> None:
        assert decibels_behind(ours, theirs) < 0.5

    return Contest(
        noisy,
        lambda data, backend: gv.bm3d(data, SIGMA, backend=backend),
        {"vapoursynth-bm3dcpu": partial(peers.vapoursynth_bm3d, noisy, SIGMA)},
        check,
        lambda first, second: assert_allclose(decibels_behind(first, second), 0, atol=0.02),
    )


def fused(volumes: Array, mask: Array | None, _levels: int) -> Contest:
    def rival(denoise: peers.Denoiser, count: Callable[..., Array]) -> Callable[[], list[Array]]:
        return lambda: [peers.fused(volume, mask, denoise, count) for volume in volumes]

    return Contest(
        volumes,
        describing(gv.FusedTexture, mask),
        {
            "fastest parts": rival(peers.vapoursynth_bm3d, peers.pictologics_matrices),
            "bm3d + SciPy + mahotas": rival(peers.package_bm3d, peers.mahotas_matrices),
        },
        lambda ours, theirs: same_measures(ours[:, 120:176], theirs),
        _close_fused,
    )


def _tree(backend: str = "numpy") -> Any:
    return gv.TreeLBP3D(min_share=0, backend=backend)


def _same_leaves(ours: Array, theirs: Any) -> None:
    """Both grow one tree from the same codes, but number its leaves apart, and may part a tie."""
    assert abs(np.sort(ours) - np.sort(theirs)).sum(axis=-1).max() < 0.01


def tree_transform(volumes: Array, _mask: None, _levels: int) -> Contest:
    taught = [Input(kind, (40, 40, 40)).load()[0][0] for kind in ("smooth", "noise")]
    ours, theirs = _tree().fit(taught, [0, 1]), peers.sklearn_tree(taught)

    def rival(bits: Callable[[Array], Array]) -> Callable[[], list[Array]]:
        return lambda: [peers.sklearn_leaf_shares(theirs, volume, bits) for volume in volumes]

    return Contest(
        volumes,
        lambda data, backend: ours.set_params(backend=backend).transform(data),
        {
            "NumPy + scikit-learn": rival(peers.numpy_bits),
            "NumPy codes + scikit-learn": rival(peers.numpy_coded_bits),
        },
        _same_leaves,
    )


def tree_fit(volumes: Array, _mask: None, _levels: int) -> Contest:
    """Each volume is a class, and all of its codes are used."""

    def shares(tree: Any) -> Array:
        return tree.set_params(backend="numpy").transform(volumes[:1])[0]

    return Contest(
        volumes,
        lambda data, backend: _tree(backend).fit(data, range(len(data))),
        {"NumPy + scikit-learn": partial(peers.sklearn_tree, list(volumes))},
        lambda ours, theirs: _same_leaves(
            shares(ours), peers.sklearn_leaf_shares(theirs, volumes[0])
        ),
        lambda first, second: assert_array_equal(first.words_, second.words_),
    )


def unequal_regions(
    kind: type, agree: Callable[[Array, Array], None], volumes: Array, _mask: None, _levels: int
) -> Contest:
    """Each volume has an ellipsoid of its own shape, as a cohort of tumours does."""
    shape = volumes.shape[1:]
    masks = [ellipsoid(shape, across) for across in unequal_sides(len(volumes), shape)]

    def ours(data: Array, backend: str) -> Array:
        return kind(backend=backend).transform(list(map(gv.Volume, data, masks)))

    return Contest(volumes, ours, backends_agree=agree)


_same = partial(assert_allclose, rtol=1e-9, atol=1e-6)
UNEQUAL = {
    f"{kind.__name__}, unequal regions": partial(unequal_regions, kind, agree)
    for kind, agree in (
        (gv.GLCM3D, _same),
        (gv.IGLCM3D, _close_features),
        (gv.FusedTexture, _close_fused),
        (gv.IBSITexture, _same),
    )
}
JOBS: dict[str, Callable[..., Contest]] = {
    "FusedTexture": fused,
    "bm3d": bm3d,
    "cooccurrence": matrices,
    "GLCM3D": glcm,
    "IGLCM3D": iglcm,
    "gradient": gradient,
    "TreeLBP3D.transform": tree_transform,
    "TreeLBP3D.fit": tree_fit,
    "BM3DELBP3D(noise_sigma=0)": patterns,
    "IBSITexture, five families": radiomics_jobs.five_families,
    "IBSITexture, unequal balls": radiomics_jobs.unequal_balls,
    "texture_maps": radiomics_jobs.texture_maps,
    "extract, many labels": radiomics_jobs.many_labels,
    "resample": radiomics_jobs.resampling,
    **UNEQUAL,
}
