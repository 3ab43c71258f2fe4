"""Runs pretrained text and image models. PyTorch is imported only when one is needed."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.util
import math
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from PIL import Image

from peerjax._cores import share_gpu_memory

# Self-supervised, so it suits photographs of any subject; Apache-licensed; quick without a GPU.
DEFAULT_IMAGE_ENCODER = "facebook/dinov2-small"
_PACKAGES = ("torch", "transformers", "sentence_transformers", "huggingface_hub")
_INSTALL = "run `pip install '.[encoders]'` in peerjax's folder"
# A piece is cut to fill this share of a window on average, since some have more tokens than others.
_FILLED = 0.85
# Rounding moves no coordinate of a unit vector by this much.
_SAME_VECTOR = 1e-4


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
    # Whether a long text counts beyond the model's window. A stored model goes on as it learnt.
    reads_whole: bool = False

    @classmethod
    def find(cls, name: str, role: str, side: int | None = None) -> Self:
        """The model's present version."""
        if (folder := Path(name).expanduser()).is_dir():
            name, revision = str(folder.resolve()), _fingerprint(folder)
        else:
            name = f"sentence-transformers/{name}" if role == "text" and "/" not in name else name
            with _explained(name, role):
                from huggingface_hub import hf_hub_download

                # A downloaded file lies in a folder that is named by its commit.
                revision = Path(hf_hub_download(name, "config.json")).parent.name
        return cls(name, revision, role, side, reads_whole=True)

    def encode(self, items: list[Any]) -> np.ndarray:
        """Vectors of unit length. Call it within `running`."""
        return self._vectors(*_load(self), items)

    @contextlib.contextmanager
    def running(self, is_training: bool) -> Iterator[None]:
        """Keeps the model on a GPU, if one has room, and frees the GPU for JAX afterwards."""
        model, _ = _load(self)
        if is_training:
            _check_repeatable(self)
        import torch

        if not torch.cuda.is_available():
            yield
            return
        share_gpu_memory()  # For a program that did not call `configure`.
        try:
            try:
                model.to("cuda")
            except torch.cuda.OutOfMemoryError:
                model.to("cpu")
            yield
        finally:
            model.to("cpu")
            torch.cuda.empty_cache()

    def _vectors(self, model: Any, processor: Any, items: list[Any]) -> np.ndarray:
        import torch

        with torch.inference_mode(), _quiet():
            if self.role == "text":
                vectors = self._of_texts(model, items)
            else:
                vectors = self._of_images(model, processor, items)
            return torch.nn.functional.normalize(vectors.float().flatten(1)).cpu().numpy()

    def _of_texts(self, model: Any, texts: list[str]) -> Any:
        """A text that is longer than the model's window gets the sum over its pieces, by length."""
        import torch

        split = [_pieces(model, text) if self.reads_whole else [text] for text in texts]
        pieces = [piece for some in split for piece in some]
        vectors = model.encode(pieces, convert_to_tensor=True, show_progress_bar=False)
        vectors = vectors * vectors.new_tensor([len(piece) for piece in pieces])[:, None]
        return torch.stack([some.sum(0) for some in vectors.split([*map(len, split)])])

    def _of_images(self, model: Any, processor: Any, images: list[Image.Image]) -> Any:
        settings = {}
        if self.side and model.config.model_type.startswith("dinov"):
            images = [one.resize((self.side,) * 2, Image.Resampling.BICUBIC) for one in images]
            settings = {"do_resize": False, "do_center_crop": False}
        inputs = processor(images=images, return_tensors="pt", **settings).to(model.device)
        # A model of images and text, such as CLIP, has a method for its image half.
        output = getattr(model, "get_image_features", model)(**inputs)
        if (pooled := getattr(output, "pooler_output", None)) is not None:
            return pooled
        states = getattr(output, "last_hidden_state", output)
        if states.ndim == 3:  # A token for each patch, after one for the class if it has a pooler.
            return states[:, 0] if hasattr(output, "pooler_output") else states.mean(1)
        return states.mean((2, 3)) if states.ndim == 4 else states


def _pieces(model: Any, text: str) -> list[str]:
    window = model.max_seq_length or math.inf
    if len(text.encode(errors="replace")) < window * _FILLED:
        return [text]
    if (tokens := len(model.tokenizer.encode(text))) <= window:
        return [text]
    return textwrap.wrap(text, math.ceil(len(text) * _FILLED * window / tokens))


@functools.lru_cache(maxsize=2)
def _load(source: Pretrained) -> tuple[Any, Any]:
    """The model and, for images, its processor."""
    if Path(source.name).is_absolute() and _fingerprint(Path(source.name)) != source.revision:
        raise ValueError(
            f"The {source.role} encoder in {source.name} is gone or has changed since training; "
            "restore it, or fit again."
        )
    with _explained(source.name, source.role), _quiet():
        return _read(source)


@functools.cache
def _check_repeatable(source: Pretrained) -> None:
    """transformers draws the weights that a file lacks at random, which a second load shows."""
    probe = "A trial." if source.role == "text" else Image.radial_gradient("L").convert("RGB")
    with _explained(source.name, source.role), _quiet():
        first, second = (source._vectors(*load(source), [probe]) for load in (_load, _read))
    if not np.allclose(first, second, atol=_SAME_VECTOR):
        raise ValueError(
            f"The {source.role} encoder {source.name!r} gives other vectors at each load: its "
            "files lack some weights, or it works at random. Choose another model."
        )


def _read(source: Pretrained) -> tuple[Any, Any]:
    """In full precision, as half is very slow on a CPU. Code that comes with it is never run."""
    revision = None if Path(source.name).is_absolute() else source.revision
    pinned: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    if source.role == "text":
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(source.name, device="cpu", **pinned).float(), None
    from transformers import AutoImageProcessor, AutoModel

    model, loaded = AutoModel.from_pretrained(source.name, output_loading_info=True, **pinned)
    if any(key.startswith("pooler.") for key in loaded["missing_keys"]):
        # A classifier is saved without this layer.
        model.pooler = None
    return model.float().eval(), AutoImageProcessor.from_pretrained(source.name, **pinned)


@contextlib.contextmanager
def _explained(name: str, role: str) -> Iterator[None]:
    """Turns the many errors of the hub and the loaders into one line."""
    if not all(map(importlib.util.find_spec, _PACKAGES)):
        raise ImportError(f"The {role} encoder {name!r} needs the `encoders` extra; {_INSTALL}.")
    from huggingface_hub.errors import GatedRepoError

    try:
        yield
    # Their errors have no common class: those of the HTTP client and safetensors are their own.
    except Exception as error:
        cause = re.split(r"\.\s|\n", f"{str(error).strip() or type(error).__name__} ")[0].strip()
        remedy = "Check the name (owner/model) and the connection, or give a folder that holds it."
        if isinstance(error.__cause__, GatedRepoError) or isinstance(error, GatedRepoError):
            cause, remedy = "it is gated", "Accept its terms on the hub, and run `hf auth login`."
        elif isinstance(error, ImportError):
            remedy = "Install the package that it needs, or choose another model."
        message = f"The {role} encoder {name!r} could not be loaded ({cause}). {remedy}"
        raise ValueError(message) from error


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
