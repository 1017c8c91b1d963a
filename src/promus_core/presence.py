"""Whether the process that took a lock still lives. Unlike a process id, a lock cannot go stale."""

import fcntl
import os


def is_held(lock: str | os.PathLike[str]) -> bool:
    try:
        descriptor = os.open(lock, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
