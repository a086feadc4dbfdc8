"""The response maps and the consensus values of IBSI-2."""

import csv

import nibabel
import numpy as np
import pytest

import gpuvoltex as gv
from gpuvoltex.filters import Gabor, Laws, LoG, Mean, Original, Riesz, Simoncelli, Wavelet


def rows_of(data, name):
    with (data / "ibsi2" / name).open() as file:
        return list(csv.DictReader(file))


def filter_of(row):
    def number(name, otherwise=None):
        return float(row[name]) if row.get(name) else otherwise

    shared = {"boundary": row["boundary"], "dimensions": int(row["dimensions"])}
    rotation = {"rotation_invariant": True, "pooling": row["pooling"]} if row["pooling"] else {}
    level = int(row["level"] or 1)
    distance = int(row["energy_distance"]) if row["energy_distance"] else None
    wave = number("lambda_mm"), number("gamma"), number("theta_deg", 0), number("theta_step_deg")
    return {
        "none": Original,
        "mean": lambda: Mean(int(row["support"]), **shared),
        "log": lambda: LoG(number("sigma_mm"), number("cutoff_sigmas"), **shared),
        "laws": lambda: Laws(row["kernels"], distance, **rotation, **shared),
        "gabor": lambda: Gabor(number("sigma_mm"), *wave, bool(row["orthogonal_planes"]), **shared),
        "wavelet": lambda: Wavelet(row["wavelet"], row["kernels"], level, **rotation, **shared),
        "simoncelli": lambda: Simoncelli(level, **shared),
        "riesz": lambda: Riesz(
            [*map(int, row["riesz_order"].split())], number("sigma_mm"), level, **shared
        ),
    }[row["filter"].partition("_")[0]]()


def stored(path):
    return np.asarray(nibabel.load(path).dataobj).T


def test_all_33_response_maps(data, backend, simulated):
    rows = rows_of(data, "phase1_configs.csv")
    assert len(rows) == 33
    # The simulated GPU takes minutes for the rotations, which run the same kernel again.
    for row in (
        row
        for row in rows
        if not (
            simulated
            and (
                row["pooling"] or (row["config"] > "2.b" and row["filter"] in ("log", "riesz_log"))
            )
        )
    ):
        phantom = stored(data / "ibsi2" / "phantoms" / f"{row['phantom']}.nii.gz")
        (found,) = gv.apply_filter(phantom, filter_of(row), spacing=2, backend=backend).values()
        expected = stored(data / "ibsi2" / "response_maps" / row["response_map"])
        assert abs(found - expected).max() <= 0.01 * np.ptp(expected), row["config"]


@pytest.mark.parametrize("config", "AB")
def test_all_323_consensus_values(data, ct_phantom, config):
    chosen = {
        row["config"]: filter_of(row)
        for row in rows_of(data, "phase2_configs.csv")
        if row["config"][-1] == config
    }
    resampling = (
        {"resample": 1, "interpolation": "cubic", "round_values": True} if config == "B" else {}
    )
    descriptor = gv.IBSITexture(
        families="stats",
        filters=[*chosen.values()],
        resegment=(-1000, 400),
        backend="numpy",
        **resampling,
    )
    found = dict(
        zip(descriptor.get_feature_names_out(), descriptor.transform([ct_phantom])[0], strict=True)
    )
    rows = [row for row in rows_of(data, "phase2_consensus.csv") if row["config"] in chosen]
    assert len(rows) == {"A": 162, "B": 161}[config]
    for row in rows:
        name = f"{chosen[row['config']].names[0]}_{row['tag']}".removeprefix("original_")
        assert abs(found[name] - float(row["value"])) <= float(row["tolerance"]), (row, found[name])
