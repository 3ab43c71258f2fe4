import base64
import io
import struct
import zlib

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


def turned_with_odd_exif():
    """The resolution is typed as text, which Pillow reads and cannot write back."""
    entries = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    return turned()[0], {"format": "JPEG", "exif": exif}


def with_infinities():
    pixels = np.asarray(half_dark(), np.float32) / 1000
    pixels[0, [0, 1, -1]] = -np.inf, np.nan, np.inf
    return Image.fromarray(pixels)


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
        turned_with_odd_exif(),
        (with_infinities(), {"format": "TIFF"}),
        (half_dark(), {"format": "AVIF", "quality": 100}),
    ],
    ids=[
        *("grey", "palette", "cmyk", "transparent", "clear palette", "16 bits", "turned"),
        *("odd EXIF", "infinities", "AVIF"),
    ],
)
def test_every_kind_of_file_looks_as_a_person_sees_it(tmp_path, image, style):
    image.save(tmp_path / "image.png", **style)
    found = np.asarray(open_image(tmp_path / "image.png", 100), float)
    np.testing.assert_allclose(found, np.asarray(half_dark().convert("RGB")), atol=8)


def deep_png(pixels, clear=b"", colour_type=2):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", *pixels.shape[1::-1], 16, colour_type, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    chunks = {b"IHDR": header, b"tRNS": clear, b"IDAT": rows}
    body = b"".join(chunk(kind, data) for kind, data in chunks.items() if data)
    return b"\x89PNG\r\n\x1a\n" + body + chunk(b"IEND", b"")


def deep_tiff(pixels, packed=False):
    data = (
        zlib.compress(pixels.astype("<u2").tobytes()) if packed else pixels.astype("<u2").tobytes()
    )
    height, width, _ = pixels.shape
    tags = {256: width, 257: height, 258: 16, 259: 1 + 7 * packed, 262: 2, 273: 8, 277: 3}
    tags |= {278: height, 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + b"\x09\0" + entries + bytes(4)


@pytest.mark.parametrize("write", [deep_png, deep_tiff, lambda pixels: deep_tiff(pixels, True)])
@pytest.mark.parametrize("brightest", [255, 4095, 65535])
def test_colours_of_16_bits_are_scaled_to_the_brightest(tmp_path, write, brightest):
    pixels = np.linspace(0, brightest, 96).round().reshape(4, 8, 3)
    (tmp_path / "image.png").write_bytes(write(pixels))
    found = np.asarray(open_image(tmp_path / "image.png", 100), float)
    np.testing.assert_allclose(found, 255 * pixels / brightest, atol=0.51)


def test_a_transparent_colour_of_16_bits_is_white(tmp_path):
    pixels = np.array([[[0, 0, 300], [0, 0, 0], [4095, 0, 0]]])
    (tmp_path / "image.png").write_bytes(deep_png(pixels, struct.pack(">3H", 0, 0, 300)))
    found = np.asarray(open_image(tmp_path / "image.png", 100)).tolist()
    assert found == [[[255, 255, 255], [0, 0, 0], [255, 0, 0]]]


def test_grey_of_16_bits_with_alpha_is_scaled_too(tmp_path):
    pixels = np.array([[[4095, 65535], [819, 65535], [0, 65535], [0, 0]]])
    (tmp_path / "image.png").write_bytes(deep_png(pixels, colour_type=4))
    found = np.asarray(open_image(tmp_path / "image.png", 100)).tolist()
    assert found == [[[grey] * 3 for grey in (255, 51, 0, 255)]]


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
