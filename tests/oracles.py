"""docs/definitions.md in plain float64 NumPy, sharing no code with the library."""

from itertools import product

import numpy as np
from scipy import fft, ndimage

TIE = 1e-5
DIRECTIONS = [step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)]


def region_of(volume, mask):
    known = ~np.isnan(np.asarray(volume, float))
    return known if mask is None else known & (np.asarray(mask) != 0)


def unit(volume, region, value_range=None):
    x = np.asarray(volume, float)
    lo, hi = value_range or (x[region].min(), x[region].max())
    return (np.nan_to_num(x, nan=lo).clip(lo, hi) - lo) / (hi - lo or 1)


def levels_of(volume, count=32, mask=None, value_range=None):
    x, region = np.asarray(volume, float), region_of(volume, mask)
    lo, hi = value_range or (x[region].min(), x[region].max())
    levels = np.floor(count * (x.clip(lo, hi) - lo) / (hi - lo or 1) + 2**-16)
    return np.where(region, np.minimum(levels, count - 1), -1).astype(int)


def pairs(levels, count, offset):
    voxels = np.argwhere(levels >= 0)
    partners = voxels + offset
    within = ((partners >= 0) & (partners < levels.shape)).all(axis=1)
    first, second = levels[tuple(voxels[within].T)], levels[tuple(partners[within].T)]
    matrix = np.zeros((count, count), int)
    np.add.at(matrix, (first[second >= 0], second[second >= 0]), 1)
    return matrix


def matrices(levels, count, distances=(1, 2), directions=DIRECTIONS):
    found = np.array(
        [[pairs(levels, count, np.multiply(d, s)) for s in directions] for d in distances]
    )
    return found + found.swapaxes(-1, -2)


def entropy(shares):
    shares = shares[shares > 0]
    return -(shares * np.log2(shares)).sum()


def haralick(counts):
    if not counts.any():
        return np.full(14, np.nan)
    p = counts / counts.sum()
    i, j = np.indices(p.shape) + 1
    px, py = p.sum(axis=1), p.sum(axis=0)
    flat = min(np.count_nonzero(px), np.count_nonzero(py)) == 1

    def variance(values):
        return (p * (values - (p * values).sum()) ** 2).sum()

    def entropy_of(values):
        return entropy(np.bincount(values.ravel(), p.ravel()))

    hx, hy, hxy = entropy(px), entropy(py), entropy(p)
    covariance = (p * (i - (p * i).sum()) * (j - (p * j).sum())).sum()
    scaled = p[px > 0][:, py > 0] / np.sqrt(np.outer(px[px > 0], py[py > 0]))
    return np.array(
        [
            (p**2).sum(),
            hxy,
            1 if flat else covariance / np.sqrt(variance(i) * variance(j)),
            (p * (i - j) ** 2).sum(),
            (p / (1 + (i - j) ** 2)).sum(),
            variance(i),
            (p * (i + j)).sum(),
            entropy_of(i + j),
            variance(i + j),
            entropy_of(abs(i - j)),
            variance(abs(i - j)),
            0 if flat else (hxy - hx - hy) / max(hx, hy),
            0 if flat else np.sqrt(max(1 - np.exp(-2 * (hx + hy - hxy)), 0)),
            1 if flat else np.linalg.svd(scaled, compute_uv=False)[1],
        ]
    )


def pooled(stacks, measure, size):
    """(distances, mean and std, size)."""
    measured = [[measure(matrix) for matrix in stack if matrix.any()] for stack in stacks]
    empty = np.full((2, size), np.nan)
    return np.array([[np.mean(rows, 0), np.std(rows, 0)] if rows else empty for rows in measured])


def gradient(u):
    bell = np.exp(-((np.indices((5, 5, 5)) - 2) ** 2).sum(axis=0) / 8)
    smooth = ndimage.correlate(u, bell / bell.sum(), mode="nearest")
    sobel = np.multiply.outer([-1, 0, 1], [[1, 3, 1], [3, 6, 3], [1, 3, 1]])
    parts = [ndimage.correlate(smooth, np.moveaxis(sobel, 0, a), mode="nearest") for a in range(3)]
    gz, gy, gx = (np.where(abs(part) < TIE, 0.0, part) for part in parts)
    return np.sqrt(gz**2 + gy**2 + gx**2), np.arctan2(gy, gx), np.arctan2(gz, np.hypot(gx, gy))


def gradient_levels(volume, mask, count=32):
    region = region_of(volume, mask)
    magnitude, azimuth, elevation = gradient(unit(volume, region))
    levels = (
        levels_of(magnitude + TIE, count, region, (0, magnitude[region].max())),
        np.floor(count * (azimuth / (2 * np.pi) + 0.5) + 2**-10) % count,
        np.minimum(np.floor(count * (elevation / np.pi + 0.5) + 2**-10), count - 1),
    )
    return [np.where(region, part, -1).astype(int) for part in levels]


def iglcm(volume, mask=None, count=32):
    def magnitude_measures(matrix):
        p, (i, j) = matrix / matrix.sum(), np.indices(matrix.shape) + 1
        return [(p * w).sum() for w in ((i - j) ** 2, 1 / (1 + (i - j) ** 2), p, i**2)]

    magnitude, *angles = (matrices(part, count) for part in gradient_levels(volume, mask, count))
    parts = [
        pooled(matrices(levels_of(volume, count, mask), count), haralick, 14),
        pooled(magnitude, magnitude_measures, 4),
        *(pooled(angle, lambda m: [entropy(m / m.sum())], 1) for angle in angles),
    ]
    return np.concatenate([part.ravel() for part in parts])


def ring(image, rows, columns, radius):
    angles = np.arange(8)[:, None] * np.pi / 4
    places = [rows - radius * np.sin(angles), columns + radius * np.cos(angles)]
    return ndimage.map_coordinates(image, places, order=1, mode="nearest")


def riu2(differences):
    ones = differences >= -TIE
    return np.where((ones != np.roll(ones, 1, axis=0)).sum(axis=0) <= 2, ones.sum(axis=0), 9)


def joint_histogram(images, regions, radius):
    counts = np.zeros((2, 10, 10), int)
    for image, region in zip(images, regions, strict=True):
        rows, columns = np.array(np.nonzero(region[radius:-radius, radius:-radius])) + radius
        if len(rows):
            outer, inner = (ring(image, rows, columns, r) for r in (radius, radius - 1))
            centre = (image[rows, columns] - image[region].mean() >= -TIE).astype(int)
            np.add.at(counts, (centre, riu2(outer - outer.mean(axis=0)), riu2(outer - inner)), 1)
    return counts


def elbp(
    volume, mask=None, radii=(2, 4), axes=(0, 1, 2), joint=False, denoise=lambda images: images
):
    region, margin = region_of(volume, mask), max(8, *radii)
    box = tuple(
        slice(max(at.min() - margin, 0), at.max() + margin + 1) for at in np.nonzero(region)
    )
    u, region = unit(volume, region)[box], region[box]
    parts = []
    for radius, axis in product(radii, axes):
        counts = joint_histogram(
            denoise(np.moveaxis(u, axis, 0)), np.moveaxis(region, axis, 0), radius
        )
        shares = counts / (counts.sum() or np.nan)
        marginals = [shares.sum((1, 2)), shares.sum((0, 2))[:9], shares.sum((0, 1))[:9]]
        parts += [shares[:, :9, :9].ravel()] if joint else marginals
    return np.concatenate(parts)


def _haar(size):
    if size == 1:
        return np.ones((1, 1))
    halves = [np.kron(_haar(size // 2), [1, 1]), np.kron(np.eye(size // 2), [1, -1])]
    return np.vstack(halves) / np.sqrt(2)


def bm3d(image, sigma, profile):
    """The library's BM3D a group at a time, given only a profile's numbers."""
    noisy = np.pad(image, [(0, max(-side % 4, 12 - side)) for side in image.shape], "symmetric")
    blocks = np.lib.stride_tricks.sliding_window_view(noisy, (8, 8))
    groups = []
    for corner in product(*(range(0, side, profile.step) for side in blocks.shape[:2])):
        places = corner + profile.search
        valid = ((places >= 0) & (places < blocks.shape[:2])).all(axis=1)
        distances = np.full(len(places), np.inf)
        distances[valid] = ((blocks[tuple(places[valid].T)] - blocks[corner]) ** 2).sum(axis=(1, 2))
        heats = np.arange(len(places)).reshape(3, -1)
        winners = heats[distances[heats].argmin(axis=0), np.arange(heats.shape[1])]
        groups.append(places[winners[np.lexsort([winners, distances[winners]])[:16]]])
    window = np.outer(np.kaiser(8, 2.7), np.kaiser(8, 2.7))

    def stage(guide, size, basis, gain_of):
        sums, weights = np.zeros_like(noisy), np.zeros_like(noisy)
        for group in groups:
            members = [np.s_[y : y + 8, x : x + 8] for y, x in group[:size]]
            spectrum, guiding = (
                np.tensordot(_haar(size), [basis @ source[m] @ basis.T for m in members], 1)
                for source in (noisy, guide)
            )
            gains = gain_of(guiding**2).astype(float)
            gains[0, 0, 0] = 1
            weight = window / np.sqrt((gains**2).sum())
            estimates = basis.T @ np.tensordot(_haar(size).T, spectrum * gains, 1) @ basis
            for member, estimate in zip(members, estimates, strict=True):
                sums[member] += weight * estimate
                weights[member] += weight
        return sums / weights

    basic = stage(noisy, 8, _haar(8), lambda power: power > (profile.threshold * sigma) ** 2)
    dct = fft.dct(np.eye(8), axis=0, norm="ortho")
    final = stage(basic, 16, dct, lambda power: power / (power + profile.wiener_noise * sigma**2))
    return final[: image.shape[0], : image.shape[1]]


def codes(volume, radius=1, mask=None):
    """Of the interior voxels; -1 for one that is not coded."""
    found = np.full([max(side - 2 * radius, 0) for side in volume.shape], -1)
    steps = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)]) * radius
    for place in np.ndindex(found.shape):
        centre = np.add(place, radius)
        value, around = volume[tuple(centre)], volume[tuple((centre + steps).T)]
        if not np.isnan([value, *around]).any() and (mask is None or mask[tuple(centre)]):
            found[place] = sum(1 << bit for bit in range(26) if around[bit] >= value)
    return found


def tree_paths(codes, labels, min_count, min_gain, path=()):
    """The (bit, value) branches to each leaf of a tree with no limit on its leaves."""

    def spread(chosen):
        return chosen.mean() * entropy(np.bincount(labels[chosen]) / max(chosen.sum(), 1))

    ones = [codes >> bit & 1 == 1 for bit in range(26)]
    gains = [round(spread(codes >= 0) - spread(side) - spread(~side), 12) for side in ones]
    bit = int(np.argmax(gains))
    if len(codes) < min_count or gains[bit] < min_gain:
        return [path]
    return [
        leaf
        for value, side in enumerate([~ones[bit], ones[bit]])
        for leaf in tree_paths(
            codes[side], labels[side], min_count, min_gain, (*path, (bit, value))
        )
    ]


def without_strays(values):
    """The default grey scale of these values of a region, and how many of them are strays."""
    ordered = np.sort(np.asarray(values, float).ravel())
    dropped = -(-len(ordered) // 1000)
    a, b = ordered[[dropped, -1 - dropped]] if len(ordered) >= 100 else (0, 0)
    kept = (
        ordered[(ordered >= a - (b - a) / 2) & (ordered <= b + (b - a) / 2)] if b > a else ordered
    )
    return (kept[0], kept[-1]), len(ordered) - len(kept)
