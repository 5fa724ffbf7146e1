"""The disk cache of compiled functions: one immutable file for each function and fingerprint.

numba's own cache cannot be read from a read-only package, watches only a function's own source
file, and raises on a truncated file or a failed write.
"""

import hashlib
import os
import re
import uuid
import zlib
from contextlib import suppress
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

lazy from platformdirs import user_cache_path

PACKAGE_DIRECTORY = files("pyitree.engine") / "compiled"
SUFFIX = ".o.z"
_IMPORT = re.compile(rb"^(?:lazy )?from (pyitree[\w.]*) import (\w*)", re.MULTILINE)


def get_user_directory() -> Path:
    """Return the directory that receives functions compiled on demand."""
    if root := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(root, "pyitree")
    return user_cache_path("pyitree", appauthor=False)


@cache
def _read_module(name: str) -> tuple[bytes, list[str]]:
    """Return a module's source, and the pyitree modules that it imports."""
    spec: Any = find_spec(name)
    source = spec.loader.get_data(spec.origin)
    imports = []
    for module, member in _IMPORT.findall(source):
        is_package = find_spec(module.decode()).submodule_search_locations  # type: ignore[union-attr]
        imports.append((module + b"." + member if is_package else module).decode())
    return source, imports


@cache
def hash_sources(module: str) -> str:
    """Return a digest of ``module`` and of every pyitree module that it imports, transitively."""
    names, digest = [module], hashlib.sha256()
    for name in names:
        source, imports = _read_module(name)
        digest.update(source)
        names += [other for other in dict.fromkeys(imports) if other not in names]
    return digest.hexdigest()


def read_entry(filename: str) -> bytes | None:
    """Return the first intact copy of an entry. zlib's checksum detects a corrupt file."""
    # Only a miss in the package imports platformdirs.
    for get_directory in (lambda: PACKAGE_DIRECTORY, get_user_directory):
        with suppress(OSError, zlib.error):
            return zlib.decompress((get_directory() / filename).read_bytes())
    return None


def write_entry(directory: Path, filename: str, content: bytes) -> None:
    """Write an entry atomically, so that concurrent processes need no lock."""
    directory.mkdir(parents=True, exist_ok=True)
    temporary = directory / f"{uuid.uuid4().hex}.tmp"
    try:
        temporary.write_bytes(zlib.compress(content))
        temporary.replace(directory / filename)
    finally:
        temporary.unlink(missing_ok=True)
