"""Opens image files as a person would see them. A path is only ever a file on this machine."""

import base64
import contextlib
import io
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile, ImageOps

from peerjax._cores import map_on_cores
from peerjax.features.limits import MAX_IMAGE_PIXELS
from peerjax.tables import IMAGE_SUFFIXES, counted

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_NAMED_FILES = 5
# How Pillow names 16-bit colours: by the order of their bytes, which may be the native one.
_DEEP = re.compile(r"(RGBA?|LA);16[BLN]")
_DEEP_GREY_WITH_ALPHA = "LA;16B"
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class UnreadableImageError(Exception):
    """The file is missing, damaged or no image. Its text says which."""


def is_address(cell: str) -> bool:
    return bool(_ADDRESS.match(cell))


def open_image(path: str | os.PathLike[str], side: int) -> Image.Image:
    """The image upright and in RGB, on white. A large one is reduced, but not below `side`."""
    with _opened(path) as image:
        image.draft(None, (side, side))
        is_deep = len(image.mode) > 2 and _DEEP.search(str(image.tile))
        picture = _upright(image)
        picture = _in_rgb(_with_low_bytes(picture, path) if is_deep else picture)
    return picture.reduce(max(min(picture.size) // (2 * side), 1))


@contextlib.contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[ImageFile.ImageFile]:
    """Raises `UnreadableImageError` if the row can be left out, and `ValueError` if it is huge."""
    if is_address(str(path)):
        raise UnreadableImageError("a web address, which is never fetched")
    known = Image.registered_extensions()
    formats = list({known[suffix] for suffix in IMAGE_SUFFIXES if suffix in known})
    try:
        if not Path(path).is_file():
            raise UnreadableImageError("no such file")
        with Image.open(path, formats=formats) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise ValueError(
            f"{str(path)!r} has more than the limit of {MAX_IMAGE_PIXELS:,} pixels; shrink or "
            "remove it."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnreadableImageError(getattr(error, "strerror", 0) or "damaged or no image") from None


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    # Pillow turns the pixels and then rewrites the EXIF data. Odd ones fail there in many ways.
    with contextlib.suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _with_low_bytes(high: Image.Image, path: str | os.PathLike[str]) -> Image.Image:
    """Pillow keeps the high byte of a 16-bit colour, which leaves a 12-bit camera's image black.

    Told that the bytes are in the other order, it gives the low one. Grey with alpha has no other
    order, but its four bytes can be read as RGBA.
    """

    def swapped(mode: Any) -> Any:
        if mode == _DEEP_GREY_WITH_ALPHA:
            return "RGBA"
        is_deep = isinstance(mode, str) and _DEEP.fullmatch(mode)
        return str(mode)[:-1] + _OTHER_ORDER[str(mode)[-1]] if is_deep else mode

    with _opened(path) as image:
        channels = [1, 1, 1] if image.tile[0].args == _DEEP_GREY_WITH_ALPHA else [0, 1, 2]
        for at, tile in enumerate(image.tile):
            args = (
                tuple(map(swapped, tile.args)) if type(tile.args) is tuple else swapped(tile.args)
            )
            image.tile[at] = tile._replace(args=args)
        low = np.asarray(_upright(image))[..., channels]
    pixels = 256 * np.asarray(high, np.float32)[..., :3] + low
    picture = _stretched(pixels)
    if high.mode == "RGBA":
        picture.putalpha(high.getchannel("A"))
    elif "transparency" in high.info:
        picture.putalpha(Image.fromarray((pixels != high.info["transparency"]).any(axis=2)))
    return picture


def _stretched(pixels: np.ndarray) -> Image.Image:
    """To the image's own brightest pixel. Infinities are its darkest and its brightest."""
    finite = pixels[np.isfinite(pixels)]
    least, most = finite.min(initial=0), finite.max(initial=0)
    pixels = (np.nan_to_num(pixels).clip(least, most) - least) / ((most - least) or 1)
    return Image.fromarray((255 * pixels).round().astype(np.uint8))


def _in_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip 16-bit and float pixels at 255, which leaves a white image.
        image = _stretched(np.asarray(image, np.float32))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def shorter_sides(paths: Iterable[str], decode: bool = False) -> tuple[list[int], dict[str, str]]:
    """The shorter side of each readable image, and why each other file is not one.

    Only the headers are read unless `decode` is set. A blank names no file.
    """

    def inspect(path: str) -> int | str:
        try:
            if decode:
                open_image(path, 1)
            with _opened(path) as image:
                return min(image.size)
        except UnreadableImageError as error:
            return str(error)

    distinct = [path for path in dict.fromkeys(paths) if path.strip()]
    with warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        found = dict(zip(distinct, map_on_cores(inspect, distinct), strict=True))
    problems = {path: one for path, one in found.items() if isinstance(one, str)}
    return [one for one in found.values() if isinstance(one, int)], problems


def unreadable_images(paths: Iterable[str]) -> dict[str, str]:
    """Why each of these files cannot be read, for those that cannot."""
    return shorter_sides(paths, decode=True)[1]


def describe_unreadable(problems: dict[str, str]) -> str:
    """Such as "2 images could not be read: 'a.png' (no such file), ...", with no full stop."""
    named = [f"{path!r} ({problem})" for path, problem in problems.items()][:_NAMED_FILES]
    more = f" and {len(problems) - len(named):,} more" * (len(problems) > len(named))
    return f"{counted(len(problems), 'image')} could not be read: {', '.join(named)}{more}"


def thumbnail(path: str | os.PathLike[str], size: int = 96) -> str | None:
    """The image as a JPEG data URI of at most `size` pixels a side, or `None` if unreadable."""
    try:
        image = open_image(path, size)
    except UnreadableImageError:
        return None
    image.thumbnail((size, size))
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
