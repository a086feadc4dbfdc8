"""Arrays that are on the device stay there, and a batch costs a fixed number of launches."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from gpuvoltex import backends
from tests.agreement import assert_denoised_shares, assert_features, assert_measures
from tests.volumes import blob, smooth

pytestmark = pytest.mark.cuda
VOLUME, MASK = smooth((10, 12, 14)).astype(np.float32), blob((10, 12, 14))
CALLS = {
    "quantize": lambda v, m, **k: gv.quantize(v, mask=m, percentiles=(1, 99), **k),
    "cooccurrence": lambda v, m, **k: gv.cooccurrence(gv.quantize(v, 8, **k), 8, mask=m, **k),
    "haralick": lambda v, m, **k: gv.haralick(v[:, :, :12], **k),
    "gradient": lambda v, m, **k: gv.gradient(v[::-1], **k)[1],
    "bm3d": lambda v, m, **k: gv.bm3d(v[:2], 10, **k),
}


class Tensor:
    """Another library's CUDA tensor: nothing but DLPack."""

    def __init__(self, array):
        self._array, self.shape = array, array.shape

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)


@pytest.mark.parametrize("wrap", [lambda array: array, Tensor], ids=["cupy", "dlpack"])
@pytest.mark.parametrize("name", CALLS)
def test_a_device_array_gives_a_device_array(cupy, backend, name, wrap):
    if wrap is Tensor and name not in ("quantize", "cooccurrence"):
        wrap = cupy.asarray  # These calls slice their input, which DLPack alone cannot.
    found = CALLS[name](wrap(cupy.asarray(VOLUME)), wrap(cupy.asarray(MASK)), backend=backend)
    assert isinstance(found, cupy.ndarray)
    assert_array_equal(found.get(), CALLS[name](VOLUME, MASK, backend=backend))


def test_descriptors_take_device_arrays_and_tensors(cupy):
    descriptor = gv.FusedTexture(noise_sigma=0, backend="cuda")
    holed = np.where(MASK, VOLUME, np.nan)
    on_host = [VOLUME, gv.Volume(VOLUME, MASK * 3.0), gv.Volume(VOLUME, MASK), holed]
    up = cupy.asarray
    on_device = [
        Tensor(up(VOLUME)),
        gv.Volume(up(VOLUME), up(MASK * 3.0)),
        gv.Volume(up(VOLUME), MASK),
        up(holed),
    ]
    expected = descriptor.transform(on_host)
    assert_array_equal(descriptor.transform(on_device), expected)
    assert_array_equal(descriptor.transform(Tensor(up(VOLUME[None]))), expected[:1])
    kept = descriptor.set_params(output="cupy").transform(up(np.array([VOLUME, VOLUME])))
    assert isinstance(kept, cupy.ndarray)
    assert_array_equal(kept.get(), expected[[0, 0]])


def test_many_batches_on_several_streams_keep_their_order():
    volumes = smooth((14, 9, 9, 9))
    whole = gv.GLCM3D(backend="cuda", levels=4).transform(volumes)
    assert_array_equal(
        gv.GLCM3D(backend="cuda", levels=4, max_memory=100_000).transform(volumes), whole
    )


def test_no_voxel_of_a_device_array_comes_to_the_host(cupy, warm_costs):
    volume = cupy.asarray(smooth((24, 40, 40)))

    def array_functions():
        gv.gradient(volume, backend="cuda")
        levels = gv.quantize(volume, 8, percentiles=(0, 100), backend="cuda")
        counts = gv.cooccurrence(levels, 8, backend="cuda")
        gv.haralick(counts, backend="cuda")
        gv.bm3d(volume[:1], 5, backend="cuda")

    assert warm_costs(array_functions).download_bytes < 2000
    costs = warm_costs(lambda: gv.FusedTexture(noise_sigma=0, backend="cuda").transform([volume]))
    assert costs.download_bytes + costs.upload_bytes < volume.nbytes / 8


def test_a_batch_costs_the_launches_and_waits_of_one_volume(warm_costs):
    transform, volumes = gv.FusedTexture(levels=4, backend="cuda").transform, smooth((6, 9, 9, 9))
    few, many = warm_costs(lambda: transform(volumes[:2])), warm_costs(lambda: transform(volumes))
    for name in ("launches", "uploads", "downloads", "waits"):
        assert getattr(few, name) == getattr(many, name)


def test_looking_for_strays_and_segmented_data_costs_one_histogram(warm_costs):
    def our_launches(**settings):
        transform = gv.FusedTexture(levels=4, backend="cuda", **settings).transform
        kernels = warm_costs(lambda: transform(smooth((2, 9, 9, 9)))).kernels
        copies = "cupy_", "gather", "lay_out"
        return sum(k.launches for name, k in kernels.items() if not name.startswith(copies))

    without = our_launches(percentiles=(0, 100), noise_sigma=18)
    assert without <= 50
    assert our_launches() == without + len(["quantize", "histogram"])


def test_a_volume_is_uploaded_once_in_its_own_type(warm_costs):
    volumes = smooth((2, 24, 40, 40)).astype(np.uint8)
    costs = warm_costs(lambda: gv.FusedTexture(noise_sigma=0, backend="cuda").transform(volumes))
    assert volumes.nbytes <= costs.upload_bytes < 1.1 * volumes.nbytes


@pytest.mark.cuda
def test_boxes_are_cut_from_a_volume_on_the_device():
    backend, volume = backends.select("cuda"), np.arange(5 * 6 * 7, dtype=np.int16).reshape(5, 6, 7)
    for corners in ([[1, 2, 3]], [[0, 0, 0], [3, 3, 3], [1, 0, 2]]):
        boxes = np.stack([corners, np.add(corners, (2, 3, 4))], axis=-1)
        found = backend.cut(backend.keep(volume)[None], np.zeros(len(boxes), int), boxes)
        assert_array_equal(
            found.get(), [volume[z : z + 2, y : y + 3, x : x + 4] for z, y, x in corners]
        )


def test_the_command_on_the_ct_phantom_agrees_with_the_cpu(data, tmp_path):
    import pandas

    from gpuvoltex.cli.app import main

    folder, rows = data / "ibsi1_ct_phantom" / "nifti", {}
    for backend in ("numpy", "cuda"):
        files = [f"{folder}/image/phantom.nii.gz", "--mask", f"{folder}/mask/mask.nii.gz"]
        with pytest.raises(SystemExit, match="0"):
            main(["extract", *files, "--backend", backend, "-o", f"{tmp_path}/{backend}.csv"])
        rows[backend] = (
            pandas.read_csv(tmp_path / f"{backend}.csv").to_numpy()[0, -200:].astype(float)
        )
    assert_denoised_shares(rows["cuda"][:120], rows["numpy"][:120])
    assert_features(rows["cuda"][120:], rows["numpy"][120:])
    assert_measures(rows["cuda"][120:176], rows["numpy"][120:176])
