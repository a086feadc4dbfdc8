"""The matrices of runs, zones and dependences, and the names of their measures.

Each counts things by their level and by a size. Only the cells that are taken are kept, since a
zone may be as large as its volume.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array, namespace, to_host
from gpuvoltex.features.matrices import Floats

_FEW_SIZES = 2**16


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


def emphases(cells: Cells, levels: int, voxels: Floats) -> Floats:
    """(17, matrices), the last being the energy. `voxels` is what each matrix covers."""
    from gpuvoltex.backends.numpy.emphases import MEASURES, emphasise

    rows, sizes, counts = (part.astype(np.int64, copy=False) for part in cells)
    ranks = sizes if sizes.max() <= _FEW_SIZES else np.unique(sizes, return_inverse=True)[1]
    measures, covered = np.zeros((len(voxels), MEASURES)), np.array(voxels, float)
    emphasise(rows, sizes, ranks, counts, levels, covered, np.zeros(ranks.max() + 1), measures)
    return measures.T
