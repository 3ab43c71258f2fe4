"""From a frame to the numbers that models learn from. It never sees a label."""

from peerjax.features._encoder import CategoryColumn, Encoder, NumberColumn, left_out_reason
from peerjax.features._frames import as_frame

__all__ = ["CategoryColumn", "Encoder", "NumberColumn", "as_frame", "left_out_reason"]
