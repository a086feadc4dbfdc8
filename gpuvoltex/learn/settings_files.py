"""The settings that a table or a model was made with."""

from pathlib import Path

from gpuvoltex.cohort.stored_tables import provenance_of, read_table
from gpuvoltex.descriptors.settings import Settings, deciding, settings_of
from gpuvoltex.learn import tables
from gpuvoltex.learn.lookups import descriptors_in
from gpuvoltex.learn.model_files import is_model, load
from gpuvoltex.learn.segmentation import patch_model


def stored_settings_in(path: Path) -> Settings:
    """From a table of `extract`, the JSON file beside one, or a model."""
    if is_model(path):
        found = [settings_of(descriptor) for descriptor in descriptors_in(patch_model(load(path)))]
    elif provenance := provenance_of(path):
        found = [deciding(provenance)]
    elif (table := read_table(path)) is not None:
        found = [
            one.settings for one in tables.from_frame(table, str(path)).extractions if one.settings
        ]
    else:
        found = []
    if len(found) != 1:
        raise ValueError(f"{path} holds the settings of {len(found)} descriptors, and not of one")
    return found[0]
