"""Keeps executables and tunings on disk between processes. Whatever goes wrong here is a miss, and never an error.

An entry is one file, named by its key: `HEADER`, a digest of the key and the rest, and its body. An executable's
body is the metadata's line and the ELF.
It appears by a rename, so nothing needs a lock; the digest catches what a crash or a bad disk leaves.
"""

import hashlib
import importlib.metadata
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import mtiac
from mtiac.language import environment
from mtiac.runtime.launching.executable import Executable
from mtiac.target.metadata import Metadata
from mtiac.target.writing import write_whole

VARIABLE = "MTIAC_CACHE"
HEADER = b"mtiac cache entry, format 1"
MAX_BYTES = 256 * 2**20
SHARDS = 16  # a folder for each first digit of a key, with its share of the space, so a store lists only one

# All that stands between `tt` and the ELF. The frontend is not here, since its result is in the key.
_PACKAGES = ("mtiac.target", "mtiac.ir", "mtiac.dialects", "mtiac.passes", "mtiac.codegen")
_DRIVER = Path(__file__).with_name("compiler.py")
_SOURCE_SUFFIXES = (".py", ".ll", ".toml")
_LIBRARIES = ("torch-mlir", "llvmlite", "numpy")
_OUR_FILE = re.compile(r"[0-9a-f]{64}(\.\w+\.partial)?")  # nothing else is ever deleted


def key_of(*inputs: str) -> str:
    """Names what this compiler makes of these inputs."""
    return hashlib.sha256(ascii((_fingerprint(), _version("mtiac"), *inputs)).encode()).hexdigest()


def fetch(key: str) -> Executable | None:
    with suppress(ValueError):
        if not environment.ALWAYS_COMPILE.get() and (body := read(key)):
            metadata, elf = body.split(b"\n", 1)
            return Executable(elf, Metadata.from_json(metadata.decode()))
    return None


def store(key: str, executable: Executable) -> None:
    write(key, b"\n".join([executable.metadata.to_json().encode(), executable.elf]))


def read(key: str) -> bytes | None:
    with suppress(OSError, ValueError):
        if path := _path_of(key):
            header, digest, body = path.read_bytes().split(b"\n", 2)
            if header == HEADER and digest == _digest(key, body):
                with suppress(OSError):
                    os.utime(path)  # it is now the last to be evicted
                return body
    return None


def write(key: str, body: bytes) -> None:
    entry = b"\n".join([HEADER, _digest(key, body), body])
    room = MAX_BYTES // SHARDS - len(entry)
    with suppress(OSError):
        # Parts of the compiler are imported late, so an edit since the fingerprint may have gone into this code.
        if (path := _path_of(key)) and room >= 0 and not _edited_since_import():
            for folder in (path.parent.parent, path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _evict(path.parent, room)
            write_whole(path, entry)


def _path_of(key: str) -> Path | None:
    """Where an entry belongs, or None if there is to be no cache."""
    chosen = os.environ.get(VARIABLE, "")
    if chosen.lower() in ("0", "off") or _fingerprint() is None:
        return None
    if chosen.lower() not in ("", "1", "on"):
        return Path(os.path.expanduser(chosen), key[0], key)
    bases = os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")
    return next((Path(base, "mtiac", key[0], key) for base in bases if os.path.isabs(base)), None)


def _digest(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()


def _evict(shard: Path, room: int) -> None:
    """Keep the most recently used files that fit in `room` bytes. What a killed process left goes the same way."""
    files = []
    for name in filter(_OUR_FILE.fullmatch, os.listdir(shard)):
        with suppress(FileNotFoundError):  # another process was first
            status = os.stat(shard / name)
            files.append((status.st_mtime_ns, status.st_size, name))
    for _, size, name in sorted(files, reverse=True):
        if (room := room - size) < 0:
            (shard / name).unlink(missing_ok=True)


@cache
def _fingerprint() -> str | None:
    """Identifies the compiler that this process runs, or is None if that cannot be told."""
    versions = [_version(library) for library in _LIBRARIES]
    with suppress(OSError):
        sources = sorted((name, hashlib.sha256(file.read_bytes()).hexdigest()) for name, file in _sources())
        if all(versions) and not _edited_since_import():
            return hashlib.sha256(ascii((sys.version, versions, sources)).encode()).hexdigest()
    return None


def _edited_since_import() -> bool:
    """Whether the files may differ from the code that was loaded from them."""
    return any(file.stat().st_mtime > mtiac._IMPORTED_AT for _, file in _sources())


def _sources() -> Iterator[tuple[str, Path]]:
    """The compiler's files, each with a name that is the same wherever it is installed."""
    yield _DRIVER.name, _DRIVER
    for package in _PACKAGES:
        (root,) = importlib.import_module(package).__path__
        for folder, _, names in os.walk(root):
            for name in names:
                if name.endswith(_SOURCE_SUFFIXES) and not name.startswith("."):  # an editor's lock is no source
                    yield f"{package}{folder.removeprefix(root)}/{name}", Path(folder, name)


@cache
def _version(distribution: str) -> str | None:
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(distribution)
    return None
