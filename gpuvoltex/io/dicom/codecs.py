"""A plug-in through which pydicom decodes with imagecodecs.

Of pydicom's own plug-ins, the only one for 12-bit JPEG is under the GPL, and lossless JPEG needs
that one or python-gdcm.
"""

from functools import cache
from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder

_NAME = "imagecodecs"
_JPEG = uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1
DECODER_DEPENDENCIES = dict.fromkeys(
    (
        *_JPEG,
        *uid.JPEGLSTransferSyntaxes,
        uid.JPEG2000Lossless,
        uid.JPEG2000,
        uid.HTJ2KLossless,
        uid.HTJ2KLosslessRPCL,
        uid.HTJ2K,
    ),
    (_NAME,),
)


@cache
def plugin_for(syntax: str) -> str:
    """The name to give pydicom, which is empty where it can choose for itself."""
    if syntax not in DECODER_DEPENDENCIES:
        return ""
    get_decoder(syntax).add_plugin(_NAME, (__name__, "decode"))
    return _NAME


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode(encoded: bytes, runner: Any) -> bytes:
    if runner.transfer_syntax in _JPEG:
        # pydicom converts colours by the header, so the components must come as they are.
        space = "RGB" if runner.samples_per_pixel > 1 else None
        pixels = imagecodecs.jpeg8_decode(encoded, colorspace=space, outcolorspace=space)
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(encoded)
    else:
        pixels = imagecodecs.jpeg2k_decode(encoded)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    runner.set_option("planar_configuration", 0)
    return pixels.tobytes()
