"""`--as-cuda`: PyTorch answers as if the chip were a CUDA device, while every tensor stays in the host's memory."""

import sys
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

# Holds a `sitecustomize.py` that calls `install`, since a child interpreter may ask for CUDA before it imports Triton.
BOOTSTRAP_FOLDER = str(Path(__file__).with_name("path"))


@cache
def install() -> None:
    """Change PyTorch, now or as soon as it has been imported. That takes seconds, so it is left to the program."""
    if "torch" in sys.modules:
        _disguise()
    else:
        sys.meta_path.insert(0, _AfterTorch())


def _disguise() -> None:
    from mtiac.standin.cuda import device, generators, placement, streams

    for part in (device, streams, generators, placement):
        part.install()


class _AfterTorch:
    """An import finder that leaves the finding to the others."""

    _is_asking = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "torch" or self._is_asking:
            return None
        self._is_asking = True
        try:
            spec: Any = find_spec(name)
        finally:
            self._is_asking = False
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_disguise(module: ModuleType) -> None:
            execute(module)
            sys.meta_path.remove(self)
            _disguise()

        spec.loader.exec_module = execute_and_disguise
        return spec
