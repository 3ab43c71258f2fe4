"""The former home of `peerjax.storage.outputs`."""

from peerjax.storage.outputs import check_writable, written_together

__all__ = ["check_writable", "written_together"]
