"""The backend of a job on each device, and what takes its place when it fails."""

from collections.abc import Callable

from gpuvoltex import backends
from gpuvoltex.backends.protocol import Backend, Result
from gpuvoltex.backends.sizes import FEWEST_VOXELS
from gpuvoltex.core.devices import using_device
from gpuvoltex.core.errors import BackendError


class BackendChoice:
    def __init__(self, requested: str, max_memory: int | str | None) -> None:
        self.requested, self.max_memory = requested, max_memory
        self._chosen: dict[int | None, Backend] = {}

    def on(self, device: int | None) -> Backend:
        """The backend for data on this GPU, or on the host."""
        if device not in self._chosen:
            with using_device(device):
                self._chosen[device] = backends.select(self.requested, self.max_memory)
        return self._chosen[device]

    def run(self, work: Callable[[Backend], Result], device: int | None, voxels: int = 0) -> Result:
        """Do the work where the data lies, and again on the CPU if a GPU fails under "auto".

        Given its `voxels`, it is also tried in smaller pieces when the memory runs out.
        """
        backend = self.on(device)
        with using_device(device):
            while True:
                try:
                    return work(backend)
                except BackendError as failure:
                    backend = backends.fallback(failure, self.requested, self.max_memory)
                    self._chosen[device] = backend
                except MemoryError:
                    if not voxels or backend.max_voxels <= FEWEST_VOXELS:
                        raise
                    piece = min(backend.slab_voxels, voxels) // 8
                    backend = backend.within(max(piece, FEWEST_VOXELS))
