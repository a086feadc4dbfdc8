"""The launch code of BM3D."""

import cupy
import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.cuda import programs
from gpuvoltex.backends.cuda.gathering import resized
from gpuvoltex.backends.cuda.launch import VolumeTable, constant, pieces
from gpuvoltex.backends.packed import Layout, Volumes, flat, layout_of, offsets_of
from gpuvoltex.backends.protocol import PerVolume
from gpuvoltex.core.bm3d_profiles import BLOCK, CELL, GROUP, PROFILES, Profile, padded_side


def denoise(volumes: Volumes, sigmas: PerVolume, profile: Profile) -> Volumes:
    shapes = layout_of(volumes).shapes
    layout = Layout(np.column_stack([shapes[:, 0], padded_side(shapes[:, 1:])]))
    is_padded = (layout.shapes > shapes).any()
    noisy = resized(volumes, layout.shapes) if is_padded else volumes
    depth, sides = layout.shapes[:, 0], layout.shapes[:, 1:]
    search, noise = constant(_search, profile.name), cupy.asarray(sigmas.astype(np.float32))

    grid = (sides - BLOCK) // profile.step + 1
    first_groups = offsets_of(depth * grid.prod(axis=1))
    groups = cupy.empty((int(first_groups[-1]), GROUP), np.uint16)
    strips = pieces(sides - BLOCK + 1, (programs.MATCHING_STRIP - 1) * CELL).prod(axis=1)
    table = VolumeTable.of(layout, depth * strips * (CELL // profile.step) ** 2, first_groups[:-1])
    programs.matching(profile).launch_over("match_blocks", table, noisy, search, groups)

    blocks = depth * pieces(grid, programs.FILTERING_TILE).prod(axis=1)
    tiles, images = VolumeTable.of(layout, blocks, first_groups[:-1]), flat(noisy)
    lines = depth * pieces(sides[:, 0], programs.LINE_LENGTH) * sides[:, 1]
    table = VolumeTable.of(layout, pieces(lines, programs.filtering(profile, False).threads))
    for wiener in (False, True):
        stage, tables = programs.filtering(profile, wiener), (search, constant(_along_y, wiener))
        totals = cupy.zeros(noisy.size, np.int64), cupy.zeros(noisy.size, np.uint32)
        stage.launch_over("filter_groups", tiles, images, groups, *tables, noise, *totals)
        images = cupy.empty(noisy.size * (1 if wiener else 2), np.float32)
        stage.launch_over("subtract_noise", table, noisy, *totals, noise, images)
    return resized(layout.holding(images), shapes) if is_padded else layout.holding(images)


def _search(profile: str) -> NDArray[np.int32]:
    return PROFILES[profile].search


def _along_y(wiener: bool) -> NDArray[np.float32]:
    """What the DCT, or Haar's transform, does to the sums and differences of paired rows."""
    if wiener:
        frequencies, rows = np.ogrid[:BLOCK, : BLOCK // 2]
        cosines = np.cos((2 * rows + 1) * frequencies * np.pi / (2 * BLOCK))
        matrices = np.array([cosines[::2], cosines[1::2]])
    else:
        haar = [[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 0, 0], [0, 0, 1, -1]]
        matrices = np.array([haar, np.eye(BLOCK // 2)])
    return (matrices / np.linalg.norm(matrices, axis=-1, keepdims=True) / 2**0.5).astype(np.float32)
