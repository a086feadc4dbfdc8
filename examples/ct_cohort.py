"""Features of a CT cohort with masks, on one grey scale and voxel size, and a validated model.

python examples/ct_cohort.py [MANIFEST]    # with the columns path, mask, label and subject
"""

import sys

import stand_ins

import gpuvoltex as gv

manifest = sys.argv[1] if len(sys.argv) > 1 else stand_ins.ct_cohort()

descriptor = gv.IBSITexture(resample=1.5, round_values=True, value_range=(-1000, 400), bin_width=25)
table = gv.extract(manifest, descriptor, out="ct_features.parquet", progress=True)
print(table.groupby("label")[["stat_mean", "cm_contrast_3D_avg", "szm_z_perc_3D"]].mean())

# The table's `label` is the class, and no split divides a `subject`.
found = gv.evaluate(gv.classifier("svm"), table[table.extraction_status == "ok"])
print(found)
found.plot_confusion("ct_cohort.png")
