"""The import finder that answers for `triton` and everything under it."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from mtiac.runtime.settings import active_settings
from mtiac.standin import cuda

# Holds a `triton.py` that installs the finder. Child interpreters get it through PYTHONPATH.
BOOTSTRAP_FOLDER = str(Path(__file__).with_name("path"))


def install() -> None:
    """Make `import triton` give ours from now on, in this process and in those it starts."""
    if FINDER not in sys.meta_path:
        sys.meta_path.insert(0, FINDER)
    for name in [name for name in sys.modules if name.partition(".")[0] == "triton"]:
        del sys.modules[name]
    if BOOTSTRAP_FOLDER not in sys.path:
        sys.path.insert(1, BOOTSTRAP_FOLDER)
    hand_down(BOOTSTRAP_FOLDER)
    if active_settings().as_cuda:
        hand_down(cuda.BOOTSTRAP_FOLDER)
        cuda.install()


def hand_down(folder: str) -> None:
    inherited = [each for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([folder, *inherited]))


class _Finder:
    """Its own loader too. A module under `triton.language` is ours of the same name; the rest are made from a table."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "triton":
            return None
        from mtiac.standin.modules import MODULES

        if name in MODULES or ((ours := _ours(name)) and find_spec(ours)):
            return ModuleSpec(name, self, origin=__file__, is_package=True)  # type: ignore[arg-type]
        # An editable install of real Triton has a finder that would now supply the module.
        if any(finder.find_spec(name, path) for finder in sys.meta_path if finder is not self):
            raise ModuleNotFoundError(f"No module named {name!r} in mtiac's stand-in for Triton", name=name)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from mtiac.standin.modules import MODULES

        name = module.__name__
        if ours := _ours(name):
            sys.modules[name] = import_module(ours)
            vars(module).update(vars(sys.modules[name]))  # for a caller who made the module itself
            return
        vars(module).update(MODULES[name], __file__=__file__)
        for child in (*MODULES, "triton.language"):
            if child.rpartition(".")[0] == name:
                import_module(child)


def _ours(name: str) -> str | None:
    """The module of ours that is Triton's of this name, if one is."""
    from mtiac.standin.modules import ALIASES

    return name.replace("triton", "mtiac", 1) if name.split(".")[1:2] == ["language"] else ALIASES.get(name)


FINDER = _Finder()
