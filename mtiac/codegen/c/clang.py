"""Has clang turn a C file into LLVM IR. Optimising, emitting and linking are then as for any kernel."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from mtiac.codegen.backend import TRIPLE, assembly, build_elf, scalar_core_ir
from mtiac.codegen.c.header import HEADER_NAME, header
from mtiac.codegen.c.intrinsics import with_intrinsics
from mtiac.codegen.c.manifest import Manifest, c_type
from mtiac.codegen.link import UndefinedError
from mtiac.target.assumptions import made_for, without_vector_length
from mtiac.target.errors import CompileError, MtiacError, SourcePosition
from mtiac.target.files import decode, remember
from mtiac.target.machine import Machine
from mtiac.target.metadata import LaunchSlot
from mtiac.target.registers import SCALAR_CORE

VARIABLE = "MTIAC_CLANG"
VERSION = "22"  # that of llvmlite's LLVM, which has to read clang's IR

_FLAGS = (
    *(f"--target={TRIPLE}", "-march=rv64imafd_zfh", "-mabi=lp64d", "-mno-relax"),
    *("-std=gnu23", "-ffreestanding", "-nostdlibinc", "-fno-gnu-inline-asm"),
    # As in Triton: integers wrap, memory has no type, each operation rounds, and a loop may spin.
    *("-fwrapv", "-fwrapv-pointer", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"),
    *("-fno-finite-loops", "-Xclang", "-no-enable-noundef-analysis"),
    *(
        "-Werror=return-type",
        "-Werror=uninitialized",
        "-Werror=incompatible-pointer-types",
        "-Werror=undefined-internal",
    ),
    *("-fno-color-diagnostics", "-fmacro-backtrace-limit=1", "-fno-crash-diagnostics"),
    *("-O2", "-Xclang", "-disable-llvm-passes", "-gline-tables-only", "-S", "-emit-llvm"),
)
_TARGET_ATTRIBUTE = re.compile(r' "(?:target|tune)-(?:cpu|features)"="[^"]*"')
_SECTION = re.compile(r',? section "(?!llvm\.)[^"\n]*"(?!.*")')  # the linker would only merge them again
_VECTOR_ACCESS = re.compile(r"call .*@llvm\.(?:experimental\.)?vp\..*?(?:!dbg (!\d+).*)?$", re.MULTILINE)
_VARIABLE_DEFINITION = re.compile(r'^@"?([^\s"]+)"? = (?!external|appending)(?:[\w()]+ )*global ', re.MULTILINE)


def find_clang() -> str:
    chosen = os.environ.get(VARIABLE)
    return _suitable((chosen,) if chosen else (f"clang-{VERSION}", "clang"), os.environ.get("PATH"))


@cache
def _suitable(names: tuple[str, ...], search_path: str | None) -> str:
    problem = f"there is no {' or '.join(names)} on the PATH"
    for program in filter(None, (shutil.which(name, path=search_path) for name in names)):
        try:
            version = subprocess.run([program, "-dumpversion"], capture_output=True, text=True).stdout.strip()
        except OSError as error:
            problem = f"{program} does not run: {error.strerror}"
            continue
        if version.partition(".")[0] == VERSION:
            return program
        problem = f"{program} has version {version or 'unknown'}"
    hint = f"install it (on Debian: apt install clang-{VERSION}), or set {VARIABLE} to where it is"
    raise CompileError(f"compiling C needs clang {VERSION}, and {problem}", hint=hint)


class CKernel:
    """A C file that clang has accepted. `warnings` is what it had to say."""

    def __init__(self, file: str, machine: Machine, defines: Mapping[str, str] | None = None) -> None:
        self._file, self._machine = file, machine
        self._source = decode(Path(file).read_bytes())
        remember(file, self._source)
        manifest = Manifest(file, self._source, machine)
        entries = tuple(replace(each, symbol=f"start.core{each.core}") for each in manifest.metadata.entries)
        self.metadata = made_for(machine, without_vector_length(replace(manifest.metadata, entries=entries)))
        text, self.warnings = _run_clang(file, self._source, manifest, defines or {})
        self._check(text)
        # Each core gets its own features later.
        self.llvm = with_intrinsics(_TARGET_ATTRIBUTE.sub("", _SECTION.sub("", text)))
        for entry in entries:
            if entry.core == SCALAR_CORE and _VECTOR_ACCESS.search(self.llvm):
                self._check_scalar(scalar_core_ir(self.llvm, entry.symbol))

    @property
    def asm(self) -> str:
        return assembly(self.llvm, self.metadata, self._machine)

    @property
    def elf(self) -> bytes:
        try:
            return build_elf(self.llvm, self.metadata, self._machine, fit_stacks=False)  # its author places them
        except UndefinedError as error:
            # LLVM also makes calls of its own: to `expf` for an `exp`, and to helpers for types that the cores lack.
            stems = [rf"(?:__builtin_\w*)?{re.escape(name.removesuffix('f'))}f?" for name in error.names]
            places = self._mentions(*stems) or self._mentions("long double", "__bf16", "u128", "__int128")
            hint = "there is no C library: define it in this file, or use a command of the SE"
            raise CompileError(error.message, places, hint) from None

    def _check(self, text: str) -> None:
        if variable := _VARIABLE_DEFINITION.search(text):
            name = next(part for part in reversed(variable[1].split(".")) if not part.isdigit())
            name = unquote(name.replace("\\", "%"))  # LLVM writes a byte beyond ASCII as \C3
            hint = "all PEs share one read-only copy of the program: make it const, or keep it in local memory"
            raise CompileError(f"`{name}` is a variable of static storage", self._mentions(re.escape(name)), hint)
        if re.search(r"(?m)^@llvm\.global_[cd]tors", text):
            raise CompileError(
                "nothing runs before or after an entry", self._mentions("(?:con|de)structor"), "call it there"
            )
        if "@llvm.read_register" in text or "@llvm.write_register" in text:
            raise CompileError("a variable cannot name a register", self._mentions("register"))
        if "@llvm.riscv." in text:
            hint = f"use the vector types of {HEADER_NAME}"
            raise CompileError("RISC-V intrinsics cannot be compiled", self._mentions(r"\w*_riscv_\w+"), hint)

    def _check_scalar(self, text: str) -> None:
        """LLVM would end the process on a vector access."""
        if access := _VECTOR_ACCESS.search(text):
            place = re.search(rf"(?m)^{access[1]} = !DILocation\(line: (\d+), column: (\d+)", text)
            positions = [SourcePosition(self._file, int(place[1]), int(place[2]))] if place else []
            raise CompileError("the scalar core has no vector loads or stores", positions, "do this on core 1")

    def _mentions(self, *names: str) -> list[SourcePosition]:
        """The first place outside the comments that has one of these names."""
        code = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", lambda comment: re.sub(r".", " ", comment[0]), self._source)
        for number, line in enumerate(code.splitlines(), 1):
            if found := re.search(rf"\b(?:{'|'.join(names)})\b", line):
                return [SourcePosition(self._file, number, found.start() + 1)]
        return []


def _starters(manifest: Manifest) -> str:
    """For each core, a function that calls its entry with the arguments. A mismatch is an error in the manifest."""

    def line(*path: str | int) -> str:
        position = manifest.position(*path)
        return f"#line {position.line} {_quoted(os.path.abspath(position.file))}"

    lines = [f"#include <{HEADER_NAME}>", '#pragma clang diagnostic error "-Wconversion"']
    for index, entry in enumerate(manifest.metadata.entries):
        start, here = f"void mtia_start{entry.core}(const char *launch, i64 pe)", line("entries", index)
        lines += [here, f'{start} __asm__("start.core{entry.core}"); {start} {{ {entry.symbol}(pe']
        for number, parameter in enumerate(manifest.metadata.parameters):
            slot = f"launch + {8 * (LaunchSlot.FIRST_ARGUMENT + number)}"
            lines += [line("parameters", number), f", *({c_type(parameter)} const *)({slot})"]
        lines += [here, "); }"]
    return "\n".join(lines)


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def _run_clang(file: str, source: str, manifest: Manifest, defines: Mapping[str, str]) -> tuple[str, str]:
    clang, path = find_clang(), os.path.abspath(file)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, HEADER_NAME).write_text(header(), encoding="utf-8")
        # Clang gets the text as we read it, since it takes fewer encodings.
        (copy := Path(folder, "kernel")).write_text(f"#line 1 {_quoted(path)}\n{source}\n", encoding="utf-8")
        macros = [f"-D{name}={value}" for name, value in defines.items()]
        places = [
            "-iquote",
            os.path.dirname(path),
            "-I",
            folder,
            f"-ffile-prefix-map={folder}=.",
            "-include",
            str(copy),
        ]
        done = subprocess.run(
            [clang, *_FLAGS, *macros, *places, "-x", "c", "-", "-o", "-"],
            input=_starters(manifest),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    said = done.stderr.replace(folder + os.sep, "").replace(path, file)
    said = re.sub(r"(?m)^In file included from .*\n", "", said).rstrip()
    if not done.returncode:
        return done.stdout, said
    first = re.search(r"(?m)^(?:(.*):(\d+):\d+: )?.*?error: (.*)", said)
    if first is None:
        raise MtiacError(f"{clang} failed with status {done.returncode}: {said}")
    if first[1] == file and manifest.holds(int(first[2])):  # clang would quote a starter, which the user never sees
        types = ", ".join(["i64 pe", *(c_type(each) for each in manifest.metadata.parameters)])
        hint = f"by this comment, each entry is a function that takes ({types})"
        raise CompileError(first[3], [SourcePosition(file, int(first[2]))], hint)
    raise MtiacError(said[first.start() :])  # the warnings before it can wait
