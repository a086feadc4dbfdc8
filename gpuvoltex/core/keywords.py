"""The one description of the keywords that descriptors and functions share.

Docstrings, the command line's options and the reader of settings files are all made from it. The
defaults stand in the signatures.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


def words_in(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _whole_numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, words_in(text) or [text]))


def _open_numbers(text: str) -> tuple[float | None, ...]:
    return tuple(None if word == "-" else float(word) for word in words_in(text))


def _voxel_size(text: str) -> Any:
    if text.lower() in ("auto", "none"):
        return {"auto": "auto", "none": None}[text.lower()]
    sizes = _open_numbers(text)
    return sizes[0] if len(sizes) == 1 else sizes


def _number_or_auto(text: str) -> float | str:
    return text if text == "auto" else float(text)


def _true_or_false(text: str) -> bool:
    return bool(["false", "true"].index(text.lower()))


@dataclass(frozen=True)
class Form:
    """How a value is written as text."""

    example: str
    parse: Callable[[str], Any]
    option_type: Any = str
    """What the command line's parser makes of it, if more than text."""

    def parsed(self, name: str, text: str) -> Any:
        try:
            return self.parse(text)
        except ValueError:
            raise ValueError(f'{name} takes {self.example}, not "{text}"') from None


WHOLE = Form("a whole number", int, int)
NUMBER = Form("a number", float, float)
SWITCH = Form("true or false", _true_or_false, bool)
WORD = Form("a word", str)
WORDS = Form("words with commas between them", words_in)
WHOLE_NUMBERS = Form("whole numbers such as 1,2", _whole_numbers)
PAIR = Form("two numbers", _open_numbers, tuple[float, float])


@dataclass(frozen=True)
class Keyword:
    kind: str
    """Its type, as a docstring gives it."""
    form: Form
    summary: str
    """For the command line and for Python."""
    in_python: str = ""
    on_the_command_line: str = ""


GREY_SCALE = {
    "levels": Keyword("int", WHOLE, "The number of grey levels, up to 1,024."),
    "bin_width": Keyword(
        "float", NUMBER, "Make the grey levels bins of this width, in place of a fixed number."
    ),
    "value_range": Keyword(
        "(low, high)", PAIR, "One grey scale for all samples. Values beyond it are clipped."
    ),
    "percentiles": Keyword(
        "(low, high)",
        PAIR,
        "A grey scale between these percentiles of each region.",
        "With neither this nor `value_range`, it runs between the region's extremes. Except in"
        " `IBSITexture` and with `bin_width`, strays such as hot pixels are left out of those.",
    ),
}
PREPROCESSING = {
    "resample": Keyword(
        '"auto", None, float or (z, y, x)',
        Form("sizes such as 1 or -,0.5,0.5", _voxel_size),
        "First bring each volume to this voxel size in millimetres.",
        'None keeps an axis, or all three. "auto" is the size of the samples that `fit` saw, by'
        " cubic splines, and does nothing before `fit`.",
        'Give one size or z,y,x, where "-" keeps an axis. "none" never resamples, and "auto"'
        " resamples only to the size of the training scans.",
    ),
    "interpolation": Keyword("str", WORD, 'How to resample: "linear" or "cubic".'),
    "round_values": Keyword(
        "bool", SWITCH, "After resampling, round to whole numbers, as suits Hounsfield units."
    ),
    "resegment": Keyword(
        "(low, high)",
        PAIR,
        "Keep only the region's voxels with values in this range.",
        "None leaves an end open. Without a `value_range`, bins of `bin_width` start at `low`.",
        "inf leaves an end open.",
    ),
    "outliers": Keyword(
        "float",
        NUMBER,
        "Keep only the region's voxels that lie within this many standard deviations of its mean.",
    ),
    "normalize": Keyword(
        "str",
        WORD,
        'Turn the values into z-scores, by the whole scan ("zscore") or by the region'
        ' ("zscore-region").',
        "This comes before rounding and resegmenting.",
    ),
    "ring": Keyword(
        "(from, to)",
        PAIR,
        "Describe the shell between these distances from the region's surface, in millimetres and"
        " negative inside.",
    ),
    "filters": Keyword(
        "sequence of `gpuvoltex.filters` or of their text",
        WORDS,
        "Describe each of these images of the scan, whose name then begins its columns.",
        "The original is one only if it is listed, and `value_range` applies to it alone.",
        "For example original,log:2,wavelet:coif1. The others are mean, laws, gabor, simoncelli"
        " and riesz.",
    ),
}
FEATURES = {
    "families": Keyword(
        "sequence of str",
        WORDS,
        "IBSI's families to compute.",
        'They are the co-occurrence, run length, size zone and distance zone matrices ("glcm",'
        ' "glrlm", "glszm", "gldzm"), the neighbourhood\'s tone difference and dependence'
        ' ("ngtdm", "ngldm"), statistics of the values, which are never clipped ("stats"), and'
        ' of the grey levels ("histogram"). "all" adds "morphology", "local_intensity" and the'
        ' intensity-volume histogram ("ivh").',
        '"all" adds morphology, local_intensity and ivh to the default.',
    ),
    "aggregations": Keyword(
        "sequence of str",
        WORDS,
        'How "glcm" and "glrlm" combine their 13 directions: "avg" averages the features, "comb"'
        ' merges the matrices, and "dir" keeps each direction\'s own.',
        "Directions are numbered in the order of `gpuvoltex.DIRECTIONS`.",
    ),
    "dimensions": Keyword(
        "str",
        WORD,
        'Where texture is counted: "3D", or within the acquired slices. "2D" averages the'
        ' slices\' features, and "2.5D" merges their matrices.',
        "With those two, filters and a single size in `resample` also keep within the slices.",
    ),
    "ivh_bin_width": Keyword(
        "float",
        NUMBER,
        "The step of the intensity-volume histogram.",
        "By default it takes the values as they are.",
    ),
    "ivh_levels": Keyword(
        "int",
        WHOLE,
        "The number of steps of the intensity-volume histogram, for values of arbitrary units.",
    ),
    "distances": Keyword(
        "sequence of int", WHOLE_NUMBERS, "The steps between the two voxels of a pair."
    ),
    "planes": Keyword(
        "sequence of str",
        WORDS,
        "The planes whose slices are coded, and within which pairs of voxels lie.",
        '``("xy",)`` gives the 2-D form of a descriptor.',
    ),
    "radii": Keyword(
        "sequence of int", WHOLE_NUMBERS, "The distances from a voxel to its pattern's neighbours."
    ),
    "joint": Keyword(
        "bool", SWITCH, "Give the patterns' joint histogram of 162 bins, not its three marginals."
    ),
    "noise_sigma": Keyword(
        '"auto" or float',
        Form("a number or auto", _number_or_auto),
        'The noise that BM3D removes, on a grey scale of 0 to 255; 0 skips denoising. "auto" is'
        " 18, but 0 for segmented data.",
    ),
    "profile": Keyword(
        "str", WORD, 'The effort of the built-in BM3D: "default", or the slower "quality".'
    ),
    "denoiser": Keyword(
        "str", WORD, '"native" is the built-in BM3D, and "reference" calls the bm3d package.'
    ),
    "invariant": Keyword(
        "bool", SWITCH, "Count 3-D patterns alike under the 24 rotations of the cube."
    ),
    "max_leaves": Keyword("int", WHOLE, "The most leaves of a tree, up to 4,096."),
    "min_share": Keyword(
        "float", NUMBER, "A tree's node is a leaf if it has a smaller share of the sampled codes."
    ),
    "min_gain": Keyword(
        "float",
        NUMBER,
        "A tree's node is a leaf if its best split tells fewer bits about the class.",
        "In a symmetric texture no single bit tells anything, so even a small threshold can stop"
        " at the root.",
    ),
    "n_patterns": Keyword("int", WHOLE, "The number of dominant patterns, up to 4,096."),
    "n_codes": Keyword(
        "int", WHOLE, "How many pattern codes to learn from, in equal parts from each volume."
    ),
}
OPTIONS = FEATURES | GREY_SCALE | PREPROCESSING
"""Those that the command line takes as they are."""

KEYWORDS = {
    "parameters": Keyword(
        "dict",
        WORD,
        "The content of a parameter file, with its sections imageType, featureClass and setting.",
    ),
    "n_clusters": Keyword("int", WHOLE, "The number of habitats."),
    "features": Keyword("sequence of str", WORDS, "The maps, as `texture_maps` names them."),
    "radius": Keyword("int", WHOLE, "A window's side is twice this, plus one. It may be up to 15."),
    "radius_mm": Keyword(
        "float",
        NUMBER,
        "The radius in millimetres, in place of `radius`.",
        "Along each axis it is rounded to whole voxels, and is at least one.",
    ),
    **OPTIONS,
    "random_state": Keyword("int, RandomState or None", WHOLE, "Seeds all random choices."),
    "backend": Keyword(
        "str", WORD, 'Where to compute: "numpy", "cuda", or "auto" for a GPU if one works.'
    ),
    "convert": Keyword(
        "bool",
        SWITCH,
        "Read DICOM PET as body-weight SUV, and apply DICOM's palettes, inversion and real-world"
        " value mappings. Without it, values are only rescaled.",
    ),
    "stack": Keyword(
        "bool",
        SWITCH,
        "Take the 2-D pictures of a folder for the slices of one volume. Without it, each is a"
        " sample.",
    ),
    "output": Keyword("str", WORD, '"numpy" returns the rows on the host, and "cupy" on the GPU.'),
    "max_memory": Keyword(
        'int or str such as "4GB"',
        WORD,
        "The working memory, by default half of what the process may use. Larger volumes are"
        " streamed, with the same result.",
    ),
}
READING = {
    "mask_label": Keyword(
        "int, str or a sequence of these",
        WORD,
        "The label that is the region, or several numbers to merge. A name, or a pattern such as"
        " GTV*, picks each structure that it matches, in any letter case.",
    ),
    "channel": Keyword("int", WHOLE, "The channel to take of colour or 4-D data, from 0."),
    "time": Keyword("int", WHOLE, "The time point to take of 4-D data, from 0."),
    "dataset": Keyword(
        "str",
        WORD,
        "The array to take of an HDF5 or Zarr file, a DICOM series' UID, or a TIFF series' number.",
    ),
    "axes": Keyword(
        "str", WORD, 'What the stored axes are, such as "czyx", where the file is silent or wrong.'
    ),
    "resample_mask": Keyword(
        "bool", SWITCH, "Take a mask on another grid to the image's, by nearest neighbour."
    ),
}
