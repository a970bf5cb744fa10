"""Noticing that the installed code has changed, as after an upgrade or a `git pull`."""

import os
import sysconfig
from pathlib import Path

Fingerprint = frozenset[tuple[str, int, int]]


def fingerprint(package: Path, script: Path) -> Fingerprint | None:
    """Return a value that changes with our source files and the libraries' versions, or None if any is missing."""
    try:
        sources = [str(script), *_sources_under(str(package))]
        stats = {source: os.stat(source) for source in sources}
        libraries = [name for name in os.listdir(sysconfig.get_path("purelib")) if name.endswith(".dist-info")]
    except OSError:
        return None
    files = [(source, stat.st_mtime_ns, stat.st_size) for source, stat in stats.items()]
    return frozenset([*files, *((name, 0, 0) for name in libraries)])


def _sources_under(folder: str) -> list[str]:
    sources = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith((".", "__pycache__")):  # Editors keep their locks under the first.
                continue
            if entry.is_dir():
                sources += _sources_under(entry.path)
            elif entry.name.endswith(".py"):
                sources.append(entry.path)
    return sources
