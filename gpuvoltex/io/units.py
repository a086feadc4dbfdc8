"""The units of length that files name, in all their spellings."""

import unicodedata

import numpy as np

_MILLIMETRES = {
    name: size
    for size, names in {
        1e3: "m meter metre",
        10.0: "cm centimeter centimetre",
        1.0: "mm millimeter millimetre",
        1e-3: "um μm \\u00b5m micron micrometer micrometre",
        1e-6: "nm nanometer nanometre",
        1e-7: "å angstrom ångström",
        1e-9: "pm picometer picometre",
        25.4: "in inch inches",
    }.items()
    for name in names.split()
}


def in_millimetres(unit: object) -> float:
    """NaN if the unit is not known."""
    name = unicodedata.normalize("NFKC", str(unit)).strip().lower()
    singular = name.removesuffix("s") if len(name) > 4 else name
    return _MILLIMETRES.get(name, _MILLIMETRES.get(singular, np.nan))
