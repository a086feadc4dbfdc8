import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpuvoltex as gv
from tests import oracles
from tests.agreement import assert_measures
from tests.volumes import smooth


def _check(matrices, backend):
    assert_measures(gv.haralick(matrices, backend=backend), [oracles.haralick(m) for m in matrices])


@pytest.mark.parametrize("levels", [1, 2, 3, 8, 31, 32, 33, 130])
def test_random_matrices(backend, levels):
    rng = np.random.default_rng(levels)
    shape = 4, levels, levels
    counts = rng.integers(0, 50, shape) * (
        rng.random(shape) < np.reshape([1, 0.5, 0.1, 0.02], (4, 1, 1))
    )
    _check(np.concatenate([counts, counts + counts.swapaxes(1, 2)]), backend)


@pytest.mark.parametrize("levels", [8, 32, 128])
def test_smooth_textures_whose_singular_values_lie_close(backend, levels):
    found = oracles.matrices(oracles.levels_of(smooth((20, 30, 30), blur=5), levels), levels)
    _check(found[:, ::6].reshape(-1, levels, levels), backend)


@pytest.mark.parametrize("levels", [16, 100, 1024])
def test_a_ramp_is_the_slowest_case_for_mcc(levels):
    ramp = 20 * np.eye(levels) + np.eye(levels, k=1) + np.eye(levels, k=-1)
    _check(ramp[None], "numpy")


def test_degenerate_matrices(backend):
    matrices = np.zeros((7, 5, 5))
    matrices[1, 2, 2] = 9
    matrices[2, 1] = [1, 2, 3, 0, 4]
    matrices[3] = np.eye(5)
    matrices[4] = np.eye(5)[::-1]
    matrices[5] = np.outer([1, 2, 3, 4, 5], [5, 1, 0, 2, 2])
    matrices[6, :2, :2] = matrices[6, 3:, 3:] = 0.125
    _check(matrices, backend)


def test_counts_above_2_to_the_32(backend):
    _check(np.array([[[2**40, 3], [2**33, 2**50]]]), backend)


def test_the_first_13_agree_with_mahotas(backend):
    texture = pytest.importorskip("mahotas.features.texture")
    stack = oracles.matrices(oracles.levels_of(smooth((9, 10, 11)), 12), 12, [1])[0]
    from_one = np.pad(stack, [(0, 0), (1, 0), (1, 0)])
    theirs = texture.haralick_features(from_one, use_x_minus_y_variance=True)
    ours = gv.haralick(stack, backend=backend)
    assert_allclose(ours[:, [0, 3, 2, 5, 4, 6, 8, 7, 1, 10, 9, 11, 12]], theirs, rtol=1e-9)


def test_ibsis_consensus_values_for_the_digital_phantom(backend, data):
    folder = data / "ibsi1_digital_phantom" / "nifti"
    phantom = gv.read(folder / "image" / "phantom.nii.gz", folder / "mask" / "mask.nii.gz")
    with (data / "ibsi1_reference" / "digital_phantom.csv").open() as file:
        consensus = {row["tag"]: row["value"] for row in csv.DictReader(file)}
    tags = "energy joint_entr corr contrast inv_diff_mom joint_var sum_avg sum_entr sum_var"
    tags += " diff_entr diff_var info_corr1 info_corr2"
    found = gv.GLCM3D(bin_width=1, distances=[1], backend=backend).transform([phantom])[0]
    expected = [float(consensus[f"cm_{tag}_3D_avg"]) for tag in tags.split()]
    assert [float(f"{value:.3g}") for value in found[:13]] == expected


@pytest.mark.parametrize("counts", [np.ones((2, 3)), [[1, -1], [0, 1]], [[np.nan]], np.ones(3)])
def test_bad_matrices_are_refused(backend, counts):
    with pytest.raises(ValueError, match="counts must"):
        gv.haralick(counts, backend=backend)
