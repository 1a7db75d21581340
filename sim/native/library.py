"""Builds the subset's code for this host, keeps it on disk, and loads it.

An entry of the cache is one file, named by a digest of the sources, the tools' versions and the host's processor. It
appears by a rename and carries a checksum, so nothing needs a lock, and whatever goes wrong only costs a build.
"""

import ctypes
import hashlib
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import llvmlite
import llvmlite.binding as llvm

from mtiac.sim.native.bridge import Interface, Library

HEADER = b"mtiac engine, format 1"
MOST_KEPT = 16
_SUFFIX = ".engine"
_PYTHON_SYMBOLS = ("PyObject_CallNoArgs", "Py_DecRef", "PyErr_CheckSignals")

Built = tuple[Interface, bytes]  # with an object file


def build(modules: Sequence[ModuleType]) -> Built:
    from mtiac.sim.native.compiler.module import compile_modules

    text, interface = compile_modules(modules)
    machine, module = _host_machine(), llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(2)
    tuning.loop_unrolling = tuning.slp_vectorization = False  # they lengthen the build, and gain nothing
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return interface, machine.emit_object(module)


def load(built: Built) -> Library:
    interface, code = built
    for name in _PYTHON_SYMBOLS:
        llvm.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _host_machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
    linker.finalize_object()
    return Library(interface, linker.get_function_address)


def cached(sources: Sequence[Path], imported_at: float, make: Callable[[], Built]) -> Built:
    """What `make` gives for these files. If they were edited since `imported_at`, it may be neither old nor new."""
    path = None
    with suppress(OSError, RuntimeError):
        if _are_unedited(sources, imported_at):
            path = folder() / f"{_key(sources)}{_SUFFIX}"
            header, digest, body = [*path.read_bytes().split(b"\n", 2), b"", b""][:3]
            if header == HEADER and digest == _digest(path, body):
                with suppress(OSError):
                    os.utime(path)  # it is now the last to be evicted
                found: Built = pickle.loads(body)
                return found
    built = make()
    with suppress(OSError):
        if path and _are_unedited(sources, imported_at):
            _store(path, pickle.dumps(built))
    return built


def folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(base) if os.path.isabs(base) else Path.home() / ".cache") / "mtiac-engine"


def _processor() -> tuple[str, str, str]:
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _host_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, name, features = _processor()
    return llvm.Target.from_triple(triple).create_target_machine(name, features, opt=2, jit=True)


def _are_unedited(sources: Sequence[Path], since: float) -> bool:
    return not any(since < each.stat().st_mtime <= time.time() for each in sources)  # later is a wrong clock


def _key(sources: Sequence[Path]) -> str:
    digest = hashlib.sha256(ascii((sys.version, llvmlite.__version__, _processor())).encode())
    for each in sources:
        digest.update(f"\0{each.parent.name}/{each.name}\0".encode() + each.read_bytes())
    return digest.hexdigest()


def _digest(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).hexdigest().encode()


def _store(path: Path, body: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(_SUFFIX, "partial.", path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(b"\n".join([HEADER, _digest(path, body), body]))
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)
    for old in sorted(path.parent.glob(f"*{_SUFFIX}"), key=os.path.getmtime)[:-MOST_KEPT]:
        old.unlink(missing_ok=True)
