"""From a hospital's DICOM export to a report, by the command line.

python examples/export_to_report.py [EXPORT OUTCOMES]  # a CSV of patient_id, outcome and age
"""

import subprocess
import sys

import pandas
import stand_ins

export, outcomes = sys.argv[1:] or stand_ins.hospital_export()


def gpuvoltex(*arguments: str) -> None:
    print("$ gpuvoltex", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "gpuvoltex", *arguments], check=True)


features = "--mask-label", "GTV*", "-d", "ibsi", "--resample", "1", "--bin-width", "25"
gpuvoltex("check", export, "--mask-label", "GTV*", "-o", "check")
gpuvoltex("extract", export, *features, "-o", "features.csv")
gpuvoltex("robustness", export, *features, "-o", "icc.csv")

table, known = (pandas.read_csv(path, dtype=str) for path in ("features.csv", outcomes))
table.merge(known, on="patient_id", validate="many_to_one").to_csv("study.csv", index=False)

model = "--target", "outcome", "--clinical", "age", "--robust", "icc.csv", "-c", "logistic"
gpuvoltex("evaluate", "study.csv", *model, "-o", "report")
