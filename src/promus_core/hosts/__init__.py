"""An agent's comings and goings: takeover, export, import and reset. Importing this loads web3."""

from promus_core.hosts.exporting import Exported, export_agent
from promus_core.hosts.importing import Source, find_source, import_agent
from promus_core.hosts.notes import ImportedFile, NotesImport, import_notes
from promus_core.hosts.resetting import Removal, reset_agent
from promus_core.runtime.takeover import (
    Consent,
    Decide,
    HostStatus,
    Review,
    Setting,
    Stored,
    TakeoverResult,
    host_status,
    take_over,
)

__all__ = [
    "Consent",
    "Decide",
    "Exported",
    "HostStatus",
    "ImportedFile",
    "NotesImport",
    "Removal",
    "Review",
    "Setting",
    "Source",
    "Stored",
    "TakeoverResult",
    "export_agent",
    "find_source",
    "host_status",
    "import_agent",
    "import_notes",
    "reset_agent",
    "take_over",
]
