import numpy as np
import pytest
from PIL import Image


class MeanColour:
    """An image encoder with no weights."""

    def encode(self, images):
        return [np.asarray(image).mean(axis=(0, 1)) for image in images]


@pytest.fixture
def mean_colour():
    return MeanColour()


@pytest.fixture
def photos(tmp_path):
    """Twelve reddish and twelve bluish images, a subfolder each."""
    rng = np.random.default_rng(0)
    for name, colour in (("blue", (20, 20, 180)), ("red", (180, 20, 20))):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(12):
            pixels = (colour + rng.integers(60, size=(16, 16, 3))).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / "photos" / name / f"{number:02}.png")
    return tmp_path / "photos"
