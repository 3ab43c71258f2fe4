"""Lists a folder of images as a table."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from peerjax.tables._arrays import from_frame
from peerjax.tables._text import counted, listing
from peerjax.tables._types import Hints, RawTable

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif")
IMAGE_COLUMN, LABEL_COLUMN = "image", "label"


def read_folder(folder: Path, hints: Hints) -> RawTable:
    """Each image's path within the folder and, as its label, the subfolder that it lies under."""
    files = []
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        # A link to a folder above would be followed for ever.
        above = {path.resolve() for path in (Path(parent), *Path(parent).parents)}
        visible = (name for name in subfolders if not name.startswith((".", "__MACOSX")))
        subfolders[:] = [name for name in visible if Path(parent, name).resolve() not in above]
        files += [Path(parent, name).relative_to(folder) for name in names if name[0] != "."]
    paths = pd.Series(sorted(file.as_posix() for file in files), dtype=object)
    # A name that is not Unicode could not be written to the results.
    is_text = np.array([path.encode(errors="ignore").decode() == path for path in paths], bool)
    is_image = is_text & np.array([path.lower().endswith(IMAGE_SUFFIXES) for path in paths], bool)
    if not is_image.any():
        raise ValueError("it is a folder with no images; name a table, or a folder of images.")
    labels = [path.split("/")[0] if "/" in path else "" for path in paths[is_image]]
    if LABEL_COLUMN in hints.as_text and not any(labels):
        raise ValueError("its images have no labels; put those of each class in a subfolder.")
    columns = {IMAGE_COLUMN: paths[is_image]} | ({LABEL_COLUMN: labels} if any(labels) else {})
    raw = from_frame(pd.DataFrame(columns, dtype=object), "a folder of images")
    if len(others := paths[~is_image]):
        raw.notes.append(f"Skipped {counted(len(others), 'other file')}: {listing(others, 3)}.")
    return raw
