"""The checkpoint: what an agent needs besides memory to carry on elsewhere (docs/hosts.md).

It is plain files under `checkpoint/`, which each sync publishes. This loads no chain library.
"""

from promus_core.checkpoint.files import Checkpoint, Portable, read_checkpoint, written_by
from promus_core.checkpoint.keeper import Keeper, News

__all__ = ["Checkpoint", "Keeper", "News", "Portable", "read_checkpoint", "written_by"]
