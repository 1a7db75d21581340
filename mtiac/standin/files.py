"""`triton.runtime.cache`: a folder for each key, in which libraries keep files of their own."""

import base64
import os
from pathlib import Path

from mtiac.language import environment
from mtiac.standin.knobs import GROUPS
from mtiac.target.writing import write_whole


class FileCacheManager:
    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        self.key = key
        self.cache_dir = os.path.join(
            GROUPS["cache"].knobs["dump_dir" if dump else "override_dir" if override else "dir"], key
        )
        os.makedirs(self.cache_dir, exist_ok=True)

    def _make_path(self, filename: str) -> str:
        return os.path.join(self.cache_dir, filename)

    def has_file(self, filename: str) -> bool:
        return os.path.exists(self._make_path(filename))

    def get_file(self, filename: str) -> str | None:
        return self._make_path(filename) if self.has_file(filename) else None

    def put(self, data: object, filename: str, binary: bool = True) -> str:
        write_whole(Path(path := self._make_path(filename)), data if isinstance(data, bytes) else str(data).encode())
        return path


def get_cache_manager(key: str) -> FileCacheManager:
    return FileCacheManager(base64.b32encode(bytes.fromhex(key)).decode().rstrip("="))


def variables_that_change_code() -> dict[str, str]:
    variables = environment.F32_DEFAULT, environment.FP_FUSION, environment.NO_FP_FUSION, environment.DEBUG
    return {each.name: os.environ[each.name] for each in variables if each.name in os.environ}
