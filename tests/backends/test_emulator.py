"""The emulator catches what a GPU would punish, and its CuPy is a part of the real one."""

import inspect
import json
import subprocess
import sys

import numpy as np
import pytest

from tests.emulator import cupy_standin as cupy
from tests.emulator.kernels import KernelFault

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the emulator needs g++ on Linux")

_BODIES = {
    "sound": "s[t] = t; __syncthreads(); out[t] = s[63 - t] + __shfl_xor_sync(~0u, t, 1) + n;",
    "a write out of bounds": "out[t + 1] = 0;",
    "a read out of bounds": "out[t] = out[t - 64];",
    "a data race": "s[t] = t; __syncwarp(); out[t] = s[t & 31];",
    "a read of shared memory that was never written": "if (t < n) s[t] = 1; out[t] = s[t];",
    "an index out of bounds": "s[t + n] = 0; __syncthreads(); out[t] = s[t];",
    "a barrier that not all threads reach": "if (t < 40) __syncthreads();",
    "an integer overflow": "out[t] = t * n * 2000000000;",
    "on the order of the threads": "if (!t) *s = 0; __syncthreads(); out[t] = atomicAdd(s, 1);",
}
_SOURCE = '#define KERNEL extern "C" __global__ void\n' + "".join(
    f"KERNEL k{n}(int* out, int n) {{ __shared__ int s[64]; const int t = threadIdx.x; {body} }}\n"
    for n, body in enumerate(_BODIES.values())
)


def _launch(number, *arguments, block=64):
    cupy.RawKernel(_SOURCE, f"k{number}")((1,), (block,), arguments)


def test_a_sound_kernel_runs():
    out = cupy.empty(64, np.int32)
    _launch(0, out, np.int32(1))
    assert out.get().tolist() == [63 - t + (t ^ 1) + 1 for t in range(64)]


@pytest.mark.parametrize(("number", "fault"), list(enumerate(_BODIES))[1:])
def test_a_fault_is_caught(number, fault):
    with pytest.raises(KernelFault, match=fault):
        _launch(number, cupy.zeros(64, np.int32), np.int32(1))


@pytest.mark.parametrize(
    "arguments",
    [
        (cupy.zeros(64, np.int32), 1),
        (cupy.zeros(64, np.int64), np.int32(1)),
        (cupy.zeros(128, np.int32)[::2], np.int32(1)),
        (np.zeros(64, np.int32), np.int32(1)),
        (None, np.int32(1)),
        (cupy.zeros(64, np.int32),),
    ],
)
def test_a_wrong_argument_is_caught(arguments):
    with pytest.raises(KernelFault):
        _launch(0, *arguments)


def test_limits_and_host_arrays():
    with pytest.raises(KernelFault, match="blocks of 2048"):
        _launch(0, cupy.zeros(64, np.int32), np.int32(1), block=2048)
    with pytest.raises(TypeError):
        cupy.zeros(3) + np.zeros(3)
    with pytest.raises(TypeError):
        np.asarray(cupy.zeros(3))
    assert cupy.empty(3, np.int32).get().all()


_ASK_CUPY = """
import inspect, json, operator, re, sys
import cupy, cupyx
found = {}
for name in sys.argv[1:]:
    root, _, rest = name.partition(".")
    item = operator.attrgetter(rest)(sys.modules[root])
    try:
        found[name] = list(inspect.signature(item).parameters)
    except (TypeError, ValueError):
        found[name] = re.findall(r"\\w+", (item.__doc__ or "").partition("\\n\\n")[0])
print(json.dumps(found))
"""


def test_the_stand_in_has_nothing_that_cupy_lacks():
    from tests.emulator import cupyx_standin

    ours = {"cupyx.empty_pinned": cupyx_standin.empty_pinned}
    for prefix, owner in [
        ("", cupy),
        ("ndarray.", cupy.ndarray),
        ("cuda.", cupy.cuda),
        ("cuda.runtime.", cupy.cuda.runtime),
        ("cuda.Stream.", cupy.Stream),
        ("cuda.Device.", cupy.Device),
    ]:
        for name, item in vars(owner).items():
            own = owner is not cupy or getattr(item, "__module__", "") == cupy.__name__
            if own and not name.startswith("_") and not (owner is cupy and name in vars(cupy.cuda)):
                ours[f"cupy.{prefix}{name}"] = item
    del ours["cupy.cuda.runtime"]
    asked = subprocess.run([sys.executable, "-c", _ASK_CUPY, *ours], capture_output=True, text=True)
    if "No module named 'cupy'" in asked.stderr:
        pytest.skip("CuPy is not installed")
    assert asked.returncode == 0, asked.stderr
    for name, theirs in json.loads(asked.stdout).items():
        if callable(ours[name]) and name != "cupy.ndarray":
            parameters = inspect.signature(ours[name]).parameters.values()
            named = {
                p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
            }
            assert named - {"self", "_"} <= set(theirs), name
