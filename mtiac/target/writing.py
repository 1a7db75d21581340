"""Writes files so that a full disk or an interruption leaves none of them cut off."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mtiac.target.errors import MtiacError


class WriteError(MtiacError, OSError):
    def __init__(self, target: object, reason: str) -> None:
        super().__init__(target, reason)

    def __str__(self) -> str:
        return "cannot write {}: {}".format(*self.args)


@contextmanager
def writing(target: object) -> Iterator[None]:
    """Turns a failure in the block into an error that names what was being written."""
    try:
        yield
    except OSError as error:
        raise WriteError(target, error.strerror or str(error)) from None


def write_whole(path: Path, data: bytes) -> None:
    """The file appears whole or not at all. One that it replaces hands on its permissions."""
    with staged(path, data):
        pass


@contextmanager
def staged(path: Path, data: bytes) -> Iterator[None]:
    """`write_whole` in two steps: the data goes to the disk now, and takes the file's place if the block succeeds."""
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe, which must not be replaced
        with writing(path):
            path.write_bytes(data)
        yield
        return
    real = Path(os.path.realpath(path))
    partial = real.with_name(f"{real.name[:64]}.{os.urandom(6).hex()}.partial")
    try:
        with writing(path), partial.open("xb") as file:
            if real.exists():
                _copy_permissions(real.stat(), partial)
            file.write(data)
        yield
        with writing(path):
            partial.replace(real)
    finally:
        with suppress(OSError):
            partial.unlink()


def append_whole(path: Path, data: bytes) -> None:
    """Adds all of the data or none. It takes one write, so that the lines of several processes never mix."""
    with writing(path), path.open("ab", buffering=0) as file:
        if (written := file.write(data)) < len(data):
            file.truncate(file.tell() - written)
            raise OSError("there is no room for all of it")


def _copy_permissions(status: os.stat_result, path: Path) -> None:
    for owner, group in (-1, status.st_gid), (status.st_uid, -1):
        with suppress(OSError, AttributeError):  # only root may give a file away, and Windows has no owners
            os.chown(path, owner, group)
    with suppress(OSError):  # some file systems have no modes
        path.chmod(stat.S_IMODE(status.st_mode))
