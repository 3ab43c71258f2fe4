"""When two descriptions are of the same job. Checkpoints, studies and experiments all ask here.

A description is JSON with these parts:

    fields       Values that must be equal. One that is absent is not in use, so a field that a
                 later release adds locks nobody out. So too for the settings under `method`.
    programs     By part, such as the model or the loss, a hash of its `traced` program and one of
                 its `source`. Descriptions from before checkpoint format 3 have none.
    environment  All that may change a traced program while its source stays the same.

A part with the same traced program is the same. In another environment, where the same source may
trace otherwise, the source decides.
"""

from peerjax.identity._compare import Description, Verdict, compare
from peerjax.identity._digests import digest, source_digest

__all__ = ["Description", "Verdict", "compare", "digest", "source_digest"]
