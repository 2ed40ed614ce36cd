"""The software versions that produced a result."""

import hashlib
import platform
from functools import cache
from importlib import import_module
from pathlib import Path

from gatesim import __version__


def get_versions(*libraries: str) -> dict[str, str]:
    base_versions = {"gatesim": __version__, "python": platform.python_version()}
    return base_versions | {name: import_module(name).__version__ for name in libraries}


@cache
def get_engine_identity() -> str:
    """Return an identifier that changes with gatesim's source or its numerical libraries."""
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        if "examples" not in source.parts[-3:]:
            digest.update(source.read_bytes().replace(b"\r\n", b"\n"))
    versions = get_versions("numpy", "scipy", "numba")
    libraries = ", ".join(f"{name} {versions[name]}" for name in ("numpy", "scipy", "numba"))
    return f"gatesim {__version__} ({digest.hexdigest()[:12]}), {libraries}"
