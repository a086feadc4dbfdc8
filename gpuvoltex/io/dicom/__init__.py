"""DICOM: headers, series, their values and geometry, and exports of many series."""

import sys
from importlib.util import find_spec

# pydicom imports any python-gdcm that is installed, which crashes beside a folder named "dl".
if find_spec("dl"):
    sys.modules.setdefault("gdcm", None)  # type: ignore[arg-type]
