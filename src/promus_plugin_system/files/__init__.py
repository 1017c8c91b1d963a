"""Reading, changing and searching files, and undoing the changes."""

from promus_plugin_system.files.checkpoints import Checkpoint, Checkpoints, Rewound

__all__ = ["Checkpoint", "Checkpoints", "Rewound"]
