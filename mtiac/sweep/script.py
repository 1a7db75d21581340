"""A user's script with the modules beside it, so that it can be told from another version and run elsewhere."""

import ast
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mtiac.target.errors import CompileError, SourcePosition


@dataclass(frozen=True)
class Script:
    path: str
    folder: str  # in which it is run
    arguments: tuple[str, ...]
    sources: dict[str, bytes]  # its own and those of the modules beside it that it imports, by their paths from there

    @staticmethod
    def read(file: str, arguments: Sequence[str]) -> "Script":
        path = Path(file).resolve()
        found = {path: path.read_bytes()}
        try:
            waiting = list(_imports(found[path], path, path.parent))
        except SyntaxError as error:
            raise CompileError(error.msg, [SourcePosition(file, error.lineno or 1)]) from None
        while waiting:
            if (module := waiting.pop()) not in found and module.is_relative_to(path.parent) and os.path.isfile(module):
                found[module] = module.read_bytes()
                with suppress(SyntaxError):  # the script may never reach that import
                    waiting += _imports(found[module], module, path.parent)
        sources = {each.relative_to(path.parent).as_posix(): found[each] for each in sorted(found)}
        return Script(str(path), os.getcwd(), tuple(arguments), sources)

    def found_or_written(self, spare: Path) -> tuple[Path, Path]:
        """Its path and its folder on this computer: the user's if they are here, and otherwise copies under `spare`."""
        path = Path(self.path)
        own = {path.parent / name: source for name, source in self.sources.items()}
        if os.path.isdir(self.folder) and all(each.is_file() and each.read_bytes() == own[each] for each in own):
            return path, Path(self.folder)
        for name, source in self.sources.items():
            (spare / name).parent.mkdir(parents=True, exist_ok=True)
            (spare / name).write_bytes(source)
        return spare / path.name, spare


def _imports(source: bytes, file: Path, root: Path) -> Iterator[Path]:
    """The files that a module's imports may mean. `modulefinder` would miss those in a folder with no __init__.py."""
    for node in ast.walk(ast.parse(source, file)):
        match node:
            case ast.Import(names):
                start, modules = root, [each.name for each in names]
            case ast.ImportFrom(module, names, level) if level <= len(file.parents):
                start, modules = file.parents[level - 1] if level else root, [f"{module or ''}.{x.name}" for x in names]
            case _:
                continue
        for parts in (each.strip(".").split(".") for each in modules):
            for place in (start.joinpath(*parts[:count]) for count in range(1, len(parts) + 1)):
                yield from (place.with_suffix(".py"), place / "__init__.py")
