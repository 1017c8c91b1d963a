"""Files in one passphrase-encrypted stream, as docs/hosts.md describes it."""

from promus_core.archive.entries import Packed, find_files, is_archive, pack, unpack

__all__ = ["Packed", "find_files", "is_archive", "pack", "unpack"]
