"""The former name of `peerjax.files`."""

from peerjax.files import atomic_path, write_json, write_text

__all__ = ["atomic_path", "write_json", "write_text"]
