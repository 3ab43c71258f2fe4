"""Runs pretrained text and image models. PyTorch is imported only when one is needed."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from PIL import Image

# Self-supervised, so it suits photographs of any subject; Apache-licensed; quick without a GPU.
DEFAULT_IMAGE_ENCODER = "facebook/dinov2-small"
_PACKAGES = ("torch", "transformers", "sentence_transformers", "huggingface_hub")
_INSTALL = "run `pip install '.[encoders]'` in peerjax's folder"


class Embedder(Protocol):
    """Your own encoder. A `SentenceTransformer` is one."""

    def encode(self, items: list[Any], /) -> Any:
        """A matrix with one row for each string, or for each RGB `PIL.Image.Image`."""


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """One version of a model: a hub name with its commit, or a folder with a hash of its files."""

    name: str
    revision: str
    role: str
    # The side to which small images are enlarged, if the model takes any size.
    side: int | None = None

    @classmethod
    def find(cls, name: str, role: str, side: int | None = None) -> Self:
        """The model's present version."""
        if (folder := Path(name).expanduser()).is_dir():
            return cls(str(folder.resolve()), _fingerprint(folder), role, side)
        if role == "text" and "/" not in name:
            name = f"sentence-transformers/{name}"
        with _explained(name, role):
            from huggingface_hub import hf_hub_download

            # A downloaded file lies in a folder that is named by its commit.
            return cls(name, Path(hf_hub_download(name, "config.json")).parent.name, role, side)

    def encode(self, items: list[Any]) -> np.ndarray:
        """Vectors of unit length. Call it within `running`."""
        import torch

        model, processor = _load(self)
        with torch.inference_mode():
            if self.role == "text":
                vectors = model.encode(items, convert_to_tensor=True, show_progress_bar=False)
            else:
                vectors = self._pooled(model, processor, items)
            return torch.nn.functional.normalize(vectors.float().flatten(1)).cpu().numpy()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Keeps the model on a GPU, if one has room, and frees the GPU for JAX afterwards."""
        model, _ = _load(self)
        import torch

        if not torch.cuda.is_available():
            yield
            return
        # Otherwise JAX takes most of the GPU when it starts, and leaves none for a later call.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        try:
            try:
                model.to("cuda")
            except torch.cuda.OutOfMemoryError:
                model.to("cpu")
            yield
        finally:
            model.to("cpu")
            torch.cuda.empty_cache()

    def _pooled(self, model: Any, processor: Any, images: list[Image.Image]) -> Any:
        settings = {}
        if self.side and model.config.model_type.startswith("dinov"):
            images = [one.resize((self.side,) * 2, Image.Resampling.BICUBIC) for one in images]
            settings = {"do_resize": False, "do_center_crop": False}
        pixels = processor(images=images, return_tensors="pt", **settings)["pixel_values"]
        # A model of images and text, such as CLIP, has a method for its image half.
        output = getattr(model, "get_image_features", model)(pixel_values=pixels.to(model.device))
        pooled = getattr(output, "pooler_output", output)
        return output.last_hidden_state[:, 0] if pooled is None else pooled


@functools.lru_cache(maxsize=2)
def _load(source: Pretrained) -> tuple[Any, Any]:
    """The model and, for images, its processor. Code that comes with a model is never run."""
    is_folder = Path(source.name).is_absolute()
    if is_folder and _fingerprint(Path(source.name)) != source.revision:
        raise ValueError(
            f"The {source.role} encoder in {source.name} is gone or has changed since training; "
            "restore it, or fit again."
        )
    revision = None if is_folder else source.revision
    pinned: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    with _explained(source.name, source.role), _quiet():
        if source.role == "text":
            from sentence_transformers import SentenceTransformer

            return SentenceTransformer(source.name, device="cpu", **pinned), None
        from transformers import AutoImageProcessor, AutoModel

        model, loaded = AutoModel.from_pretrained(source.name, output_loading_info=True, **pinned)
        if any(key.startswith("pooler.") for key in loaded["missing_keys"]):
            # A classifier is saved without this layer, which would be new and random at each load.
            model.pooler = None
        return model.float().eval(), AutoImageProcessor.from_pretrained(source.name, **pinned)


@contextlib.contextmanager
def _explained(name: str, role: str) -> Iterator[None]:
    """Turns the many errors of the hub and the loaders into one line."""
    if not all(map(importlib.util.find_spec, _PACKAGES)):
        raise ImportError(f"The {role} encoder {name!r} needs the `encoders` extra; {_INSTALL}.")
    try:
        yield
    # Their errors have no common class: those of the HTTP client and safetensors are their own.
    except Exception as error:
        cause = re.split(r"\.\s|\n", f"{str(error).strip() or type(error).__name__} ")[0].strip()
        raise ValueError(
            f"The {role} encoder {name!r} could not be loaded ({cause}). Check the name "
            "(owner/model) and the connection, or give a folder that holds the model."
        ) from error


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Hides transformers' table of unused weights and, off a terminal, its progress bars."""
    from transformers.utils import logging

    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


def _fingerprint(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
