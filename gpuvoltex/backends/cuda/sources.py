"""The text of the kernel files."""

import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
# A wheel holds the kernels inside the package, and a checkout beside it.
FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"


@cache
def read(file: str) -> str:
    return f'#line 1 "{file}"\n' + (FOLDER / file).read_text(encoding="utf-8")


def digest() -> str:
    """Changes when any kernel does, or the code that launches one."""
    kernels = "".join(read(path.name) for path in sorted(FOLDER.glob("*.cu*")))
    launch_code = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
    return hashlib.sha256(kernels.encode() + launch_code).hexdigest()
