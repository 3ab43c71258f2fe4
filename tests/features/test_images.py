import base64
import io

import numpy as np
import pytest
from PIL import Image

from peerjax.features import Encoder, _images, as_frame, thumbnail, unreadable_images
from peerjax.features._images import open_image
from peerjax.tables import read_table


def half_dark():
    """Black on the left and white on the right, 32 wide and 16 high."""
    return Image.fromarray(np.repeat([[0, 255]], 16, axis=1).repeat(16, axis=0).astype(np.uint8))


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return half_dark().transpose(Image.Transpose.ROTATE_90), {"format": "JPEG", "exif": exif}


def see_through():
    image = Image.new("RGBA", (32, 16), "black")
    image.putalpha(half_dark().point(lambda value: 255 - value))
    return image


@pytest.mark.parametrize(
    ("image", "style"),
    [
        (half_dark(), {"format": "PNG"}),
        (half_dark().convert("P"), {"format": "GIF"}),
        (half_dark().convert("CMYK"), {"format": "JPEG"}),
        (see_through(), {"format": "PNG"}),
        (see_through().quantize(), {"format": "PNG"}),
        (Image.fromarray(np.asarray(half_dark(), np.uint16) * 10 + 20), {"format": "PNG"}),
        turned(),
    ],
    ids=["grey", "palette", "cmyk", "transparent", "clear palette", "16 bits", "turned"],
)
def test_every_kind_of_file_looks_as_a_person_sees_it(tmp_path, image, style):
    image.save(tmp_path / "image.png", **style)
    found = np.asarray(open_image(tmp_path / "image.png", 100), float)
    np.testing.assert_allclose(found, np.asarray(half_dark().convert("RGB")), atol=8)


def test_a_folder_is_a_table_of_paths_and_labels(photos):
    for stray in (".DS_Store", "red/._00.png", "red/Thumbs.db", ".cache/a.png", "loose.png"):
        (photos / stray).parent.mkdir(exist_ok=True)
        (photos / stray).write_bytes(b"stray")
    (photos / "red" / "loop").symlink_to(photos)
    table = read_table(photos, label="label")
    assert table.written("label").tolist() == ["blue"] * 12 + [""] + ["red"] * 12
    assert (table.folder / table.written("image").iloc[0]) == photos / "blue" / "00.png"
    assert table.notes == ["Skipped 1 other file: 'red/Thumbs.db'."]
    assert read_table(photos / "blue").names == ["image"]
    with pytest.raises(ValueError, match="each class in a subfolder"):
        read_table(photos / "blue", label="label")


def test_unreadable_images_are_named_and_marked(photos, mean_colour):
    paths = sorted(photos.rglob("*.png"))
    paths[1].write_text("no image")
    paths[2].write_bytes(paths[2].read_bytes()[:200])
    paths[3].unlink()
    encoder, found = Encoder.fit_encode(as_frame(paths), image_encoder=mean_colour)
    assert np.flatnonzero(found.unreadable).tolist() == [1, 2, 3] and not found.dense[1:4].any()
    assert all(str(path) in encoder.notes[0] for path in paths[1:4])
    assert list(unreadable_images(map(str, paths))) == list(map(str, paths[1:4]))
    assert (found.dense[12:, 0] > 0).all() and (found.dense[4:12, 0] < 0).all()
    with pytest.warns(UserWarning, match="a web address, which is never fetched"):
        assert encoder.encode(as_frame(["https://example.invalid/a.png"])).unreadable.all()
    with pytest.raises(ValueError, match="no image to learn from: 3 images could not be read"):
        Encoder.fit(as_frame(paths[1:4]), image_encoder=mean_colour, image_columns="image")


def test_an_oversized_image_is_refused_before_any_is_encoded(photos, monkeypatch):
    Image.new("1", (40, 30)).save(photos / "red" / "99.png")
    monkeypatch.setattr(_images, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(ValueError, match=r"99\.png' has more than the limit of 1,000 pixels"):
        Encoder.fit(as_frame(sorted(photos.rglob("*.png"))))


def test_a_thumbnail_is_a_small_jpeg_within_the_page(tmp_path):
    Image.new("RGB", (900, 600), "red").save(tmp_path / "large.png")
    kind, content = thumbnail(tmp_path / "large.png").split(",")
    assert kind == "data:image/jpeg;base64" and thumbnail(tmp_path / "absent.png") is None
    assert Image.open(io.BytesIO(base64.b64decode(content))).size == (96, 64)
