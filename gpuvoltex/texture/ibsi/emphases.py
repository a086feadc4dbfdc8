"""The measures that the matrices of runs, zones and dependences share.

Each counts things by their level and by a size. Only the cells that are taken are kept, since a
zone may be as large as its volume.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array, namespace, to_host
from gpuvoltex.texture.matrices import Floats

_FEW_SIZES = 256


class Cells(NamedTuple):
    """In order of row, then size, on the host. Every matrix has some."""

    rows: NDArray[np.integer]
    """matrix * levels + level."""
    sizes: NDArray[np.integer]
    counts: NDArray[np.integer]

    @classmethod
    def of_matrices(cls, matrices: Array) -> "Cells":
        """From (..., levels, sizes from 1)."""
        taken = namespace(matrices).flatnonzero(matrices != 0)
        rows, columns = np.divmod(to_host(taken), matrices.shape[-1])
        return cls(rows, columns + 1, to_host(matrices.take(taken)))

    @classmethod
    def of_items(cls, rows: Array, sizes: Array) -> "Cells":
        bits = int(sizes.max()).bit_length()
        narrow = int(rows.max()).bit_length() + bits < 32  # Half the width sorts twice as fast.
        keys = rows.astype(np.int32 if narrow else np.int64) * 2**bits
        keys += sizes
        distinct, counts = map(to_host, namespace(keys).unique(keys, return_counts=True))
        return cls(distinct >> bits, distinct & 2**bits - 1, counts)


def tags(
    prefix: str, small: str, large: str, thing: str, size: str, share: str, spread: str
) -> tuple[str, ...]:
    """IBSI's names of the first 16 `emphases`, which spell one pattern with other letters."""
    names = [f"{small}e", f"{large}e", f"lg{thing}e", f"hg{thing}e"]
    names += [f"{extent}{grey}ge" for extent in (small, large) for grey in "lh"]
    names += ["glnu", "glnu_norm", f"{size}nu", f"{size}nu_norm", f"{share}_perc"]
    return tuple(
        f"{prefix}_{name}" for name in (*names, "gl_var", f"{spread}_var", f"{spread}_entr")
    )


def _firsts(sorted_numbers: NDArray[np.integer]) -> NDArray[np.intp]:
    return np.append(0, np.flatnonzero(sorted_numbers[1:] != sorted_numbers[:-1]) + 1)


def emphases(cells: Cells, levels: int, voxels: Floats) -> Floats:
    """(17, matrices), the last being the energy. `voxels` is what each matrix covers."""
    matrix = cells.rows // levels
    firsts = _firsts(matrix)
    things = np.add.reduceat(cells.counts, firsts).astype(float)
    share = cells.counts / things[matrix]
    level, size = cells.rows - matrix * levels + 1.0, cells.sizes.astype(float)

    def summed(terms: Floats) -> Floats:
        return np.add.reduceat(terms, firsts)

    def variance(values: Floats) -> Floats:
        shifted = values - values[firsts][matrix]  # So that equal values give exactly 0.
        return summed(share * (shifted - summed(share * shifted)[matrix]) ** 2)

    row_firsts = _firsts(cells.rows)
    by_level = np.add.reduceat(cells.counts, row_firsts).astype(float)
    level_clumps = np.bincount(matrix[row_firsts], by_level**2) / things
    ranks = cells.sizes
    if ranks.max() > _FEW_SIZES:
        ranks = np.unique(ranks, return_inverse=True)[1]
    by_size = np.bincount(
        matrix * (ranks.max() + 1) + ranks, cells.counts, len(things) * (ranks.max() + 1)
    )
    size_clumps = (by_size.reshape(len(things), -1) ** 2).sum(axis=1) / things

    bright, small, large = level**2, share / size**2, share * size**2
    weighted = small, large, share / bright, share * bright
    crossed = small / bright, small * bright, large / bright, large * bright
    return np.array(
        [
            *map(summed, weighted + crossed),
            level_clumps,
            level_clumps / things,
            size_clumps,
            size_clumps / things,
            things / voxels,
            variance(level),
            variance(size),
            0 - summed(share * np.log2(share)),
            summed(share**2),
        ]
    )
