"""How far our BM3D is from the bm3d package, in dB of PSNR, on photographs and on CT and MR."""

import numpy as np
from skimage import color, data

import gpuvoltex as gv
from benchmarks import peers
from benchmarks.inputs import data_folder, real
from benchmarks.report import table

_PHOTOGRAPHS = ("camera", "astronaut", "coins", "moon", "brick", "grass", "chelsea", "coffee")
_SIGMAS = (8, 18, 35)


def _image_sets() -> dict[str, list[peers.Array]]:
    photographs = (getattr(data, name)() for name in _PHOTOGRAPHS)
    sets = {"photographs": [255 * color.rgb2gray(p) if p.ndim == 3 else p for p in photographs]}
    for kind in ("ct", "mr") if data_folder() else ():
        volume = real(kind)[0].astype(float)
        volume = (volume - volume.min()) * (255 / np.ptp(volume))
        thirds = (
            plane[[len(plane) // 3, 2 * len(plane) // 3]] for plane in peers.planes_of(volume)
        )
        sets[f"{kind.upper()} slices"] = [image for pair in thirds for image in pair]
    return sets


def _gaps(clean: peers.Array, sigma: float, seed: int) -> list[float]:
    noisy = clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)
    theirs = np.mean((peers.package_bm3d(noisy[None], sigma)[0] - clean) ** 2)
    ours = (
        np.mean((gv.bm3d(noisy, sigma, profile=p) - clean) ** 2) for p in ("default", "quality")
    )
    return [10 * np.log10(theirs / error) for error in ours]


def main() -> None:
    rows = []
    for name, images in _image_sets().items():
        gaps = [
            np.mean([_gaps(im, sigma, n) for n, im in enumerate(images)], 0) for sigma in _SIGMAS
        ]
        rows.append(
            [f"{len(images)} {name}", *(f"{gap:+.2f}" for gap in np.transpose(gaps).ravel())]
        )
    columns = (f"{profile}, σ {sigma}" for profile in ("default", "quality") for sigma in _SIGMAS)
    print(table(["images", *columns], rows))


if __name__ == "__main__":
    main()
