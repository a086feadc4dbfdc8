"""A user's own family of features."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.base import clone

import gpuvoltex as gv
from tests.volumes import blob, smooth

VOLUME = smooth((12, 20, 22))
LABELS = (1 + np.indices(VOLUME.shape)[2] // 2) * blob(VOLUME.shape)


class Rim(gv.FeatureFamily):
    levels: int = 4
    margin = 2

    def feature_names(self):
        return ["rim_mean", "volume", "box", "top_level_count"]

    def features(self, region):
        rim = ndimage.binary_dilation(region.mask, iterations=2) & ~region.mask
        size = region.mask.sum() * np.prod(region.spacing or np.nan)
        top = (region.discretised(self.levels) == self.levels - 1).sum()
        return region.values[rim].mean() if rim.any() else np.nan, size, region.mask.size, top


def test_it_sees_each_label_with_its_margin_and_spacing(backend):
    table = gv.extract(gv.Volume(VOLUME, LABELS, spacing=(3, 2, 1)), Rim(levels=3, backend=backend))
    assert len(table) >= 8
    for row in table.itertuples():
        mask = row.mask_label == LABELS
        grown = ndimage.binary_dilation(mask, iterations=2)
        (box,) = ndimage.find_objects(grown.astype(int))
        top = (gv.quantize(VOLUME, 3, mask=mask) == 2).sum()
        expected = VOLUME[grown & ~mask].mean(), 6 * mask.sum(), mask[box].size, top
        assert_allclose([row.rim_mean, row.volume, row.box, row.top_level_count], expected)


def test_it_is_a_transformer_with_preprocessing_and_reasons_for_nan():
    descriptor = clone(Rim(levels=2, resample=2)).set_output(transform="pandas")
    with pytest.warns(gv.TextureWarning, match="the region has no rim_mean"):
        table = descriptor.transform([gv.Volume(VOLUME, spacing=(1, 1, 1))])
    assert table.volume[0] == VOLUME.size
    assert table.box[0] == VOLUME.size / 8


def test_it_stands_beside_built_in_descriptors_and_its_settings_are_recorded():
    scan = gv.Volume(VOLUME, LABELS > 0, spacing=(1, 1, 1))
    table = gv.extract(scan, [Rim(levels=2), "glcm"])
    assert_array_equal(table.iloc[:, -32:-28], Rim(levels=2).transform([scan]))
    assert table.attrs["gpuvoltex"]["settings"]["Rim.levels"] == 2


def test_it_may_stay_on_the_device(backend):
    class Largest(gv.FeatureFamily):
        on_device = True

        def feature_names(self):
            return ["largest", "on_gpu"]

        def features(self, region):
            return region.values[region.mask].max(), hasattr(region.values, "get")

    assert Largest(backend=backend).transform([VOLUME]).tolist() == [[120, backend == "cuda"]]


def test_a_wrong_number_of_features_is_named():
    class Short(Rim):
        def features(self, region):
            return [1]

    with pytest.raises(ValueError, match="Short gave 1 features for 4 names"):
        Short().transform([VOLUME])
