"""A classifier of MR contrasts that turns away one that it was never shown.

python examples/mr_contrast.py [MANIFEST UNKNOWN]    # with the columns path, label and subject
"""

import sys

import pandas
import stand_ins
from matplotlib.figure import Figure

import gpuvoltex as gv

manifest, unknown = sys.argv[1:] or (stand_ins.mr_cohort(), "FLAIR")

# MR has no units, so each scan gets its own grey scale, which all its patches share.
descriptor = gv.FusedTexture(resample=(3, 1, 1), percentiles=(1, 99))
table = gv.extract(manifest, descriptor, patch=32, progress=True)
features = table[descriptor.get_feature_names_out()]

tested = table.subject.isin(sorted(set(table.subject))[::3])
taught = ~tested & (table.label != unknown)
model = gv.OpenSetClassifier(gv.classifier("svm"))
model.fit(features[taught], table.label[taught], groups=table.subject[taught])

truth, answers = table.label[tested], model.predict(features[tested])
print(pandas.crosstab(truth, answers, colnames=["answer"]))

figure = Figure(figsize=(5, 3), layout="constrained")
axes = figure.subplots()
novelty, contrasts = model.novelty(features[tested]), sorted(set(truth))
axes.hist([novelty[truth == name] for name in contrasts], 20, stacked=True, label=contrasts)
axes.axvline(model.threshold_, color="black", label="threshold")
axes.set(xlabel="novelty", ylabel="patches of unseen subjects")
axes.legend()
figure.savefig("mr_contrast.png")
