"""The compile cache on disk, and the keys that other tools read."""

import importlib
import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import mtiac
import mtiac.language as tl
from mtiac.cli import main
from mtiac.runtime.compiling import cache
from mtiac.runtime.compiling.compiler import Stages
from mtiac.standin.driver import Driver

SOURCE = """\
import mtiac
import mtiac.language as tl

SCALE = tl.constexpr(2)
UNUSED = tl.constexpr(5)
LIMIT = 64

@mtiac.constexpr_function
def at_most(size):
    return min(size, LIMIT)

@mtiac.jit
def scaled(x):
    return x * SCALE

@mtiac.jit
def kernel(x, BLOCK: tl.constexpr = 16):
    i = tl.arange(0, at_most(BLOCK))
    tl.static_print("compiling for", BLOCK)
    tl.device_assert(i >= 0)
    tl.store(x + i, scaled(tl.load(x + i)))
"""


@pytest.fixture(autouse=True)
def builds(monkeypatch):
    """Gets an item each time that the passes and LLVM make an executable."""
    made, stage = [], vars(Stages)["_built"]
    monkeypatch.setattr(
        stage, "_compute", wraps(build := stage._compute)(lambda self: made.append(self.key) or build(self))
    )
    return made


@pytest.fixture
def module(load_source):
    return load_source(SOURCE)


def launch(module, factor=2, **keywords):
    """Launch with nothing remembered in memory, as a new process would."""
    x = np.ones(16, np.float32)
    run = mtiac.jit(module.kernel.fn)[(1,)](x, **keywords)
    assert (x == factor).all()
    return run


def files_in(folder):
    return sorted(each for each in folder.rglob("*") if each.is_file())


def test_a_hit_gives_all_that_a_miss_does(module, builds, capsys):
    miss, hit = launch(module), launch(module)
    assert builds == [hit.hash]
    assert (hit.elf, hit.executable.metadata, hit.report) == (miss.elf, miss.executable.metadata, miss.report)
    assert capsys.readouterr().out == "compiling for 16\n" * 2
    assert dict(hit.asm) == dict(miss.asm)


def test_whatever_affects_the_code_is_in_the_key(module, builds, use_settings, load_source):
    launch(module), launch(module, num_warps=8)
    assert len(builds) == 1
    launch(module, pipeline=0), launch(module, debug=True)
    launch(load_source(SOURCE))  # the ELF's line table names the file
    module.SCALE = tl.constexpr(3)
    launch(module, 3)
    module.scaled.src = module.scaled.src.replace("*", "+")
    launch(module, 4)
    use_settings(machine="[local]\nbytes = 262144")
    launch(module, 4)
    assert len(set(builds)) == len(builds) == 7


def test_a_variable_that_the_frontend_reads_is_heeded_when_it_changes(define, monkeypatch):
    kernel = define("a = tl.full((16, 16), tl.load(x), tl.float32)\ntl.store(x, tl.sum(tl.dot(a, a)))", "x")
    hashes = set()
    for precision in ("tf32", "ieee"):
        monkeypatch.setenv("TRITON_F32_DEFAULT", precision)
        hashes.add(kernel.warmup(np.ones(1, np.float32), grid=(1,)).hash)
    assert len(hashes) == 2


def test_processes_share_entries_and_a_hit_loads_no_pass(module, cache_folder, tmp_path):
    def start(name):
        script = "import sys; from mtiac.cli import main; main(standalone_mode=False); print(*sys.modules)"
        command = ["compile", module.__file__, "--signature", "*fp32", "-o", tmp_path / name]
        return subprocess.Popen([sys.executable, "-c", script, *command], stdout=subprocess.PIPE, text=True)

    def loaded(process):
        modules = process.communicate()[0].split()
        assert process.returncode == 0
        return {"llvmlite", "mtiac.passes.pipeline"} & set(modules)

    assert any([loaded(each) for each in [start("one"), start("two")]])  # noqa: C419 (both must end)
    assert not loaded(start("three"))
    assert len(files_in(cache_folder)) == 1
    assert len({(tmp_path / name).read_bytes() for name in ("one", "two", "three")}) == 1


@pytest.mark.parametrize(
    ("flag", "sign"),
    [("--remarks", "SE: mul"), ("--time-passes", "ms  cse"), ("--print-ir-after=split-cores", "IR after split-cores")],
)
def test_flags_that_show_the_passes_run_them(module, builds, tmp_path, monkeypatch, use_settings, flag, sign):
    monkeypatch.setattr("mtiac.cli.compile._collect_garbage_seldom", lambda: None)
    monkeypatch.setattr(sys, "path", list(sys.path))
    command = ["compile", module.__file__, "--signature", "*fp32", "-o", str(tmp_path / "out.elf")]
    assert CliRunner().invoke(main, command).exit_code == 0
    assert sign in CliRunner().invoke(main, [*command, flag]).stderr
    assert builds[0] == builds[1]


def test_a_launch_dumps_what_is_cached(module, use_settings, tmp_path):
    launch(module)
    use_settings(dump_dir=str(tmp_path / "dumps"))
    launch(module)
    assert list(tmp_path.glob("dumps/*-split-cores.mlir"))


def test_a_damaged_entry_is_a_miss_and_is_replaced(module, builds, cache_folder):
    key = launch(module).hash
    (path,) = files_in(cache_folder)
    whole = path.read_bytes()
    places = [*range(200), *range(200, len(whole), 97), len(whole) - 1]
    damaged = [whole[:at] for at in places] + [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for content in [*damaged, whole + b"\0", bytes(len(whole)), whole.replace(b"format 1", b"format 2")]:
        path.write_bytes(content)
        assert cache.fetch(key) is None
    launch(module), launch(module)
    assert len(builds) == 2
    other = key[0] + "0" * 63
    path.rename(path.with_name(other))
    assert cache.fetch(other) is None


def test_a_folder_that_cannot_be_used_costs_only_time(module, builds, monkeypatch):
    monkeypatch.setenv(cache.VARIABLE, f"{module.__file__}/below/a/file")
    launch(module), launch(module)
    assert len(builds) == 2


def test_a_read_only_folder_still_gives_hits(module, builds, monkeypatch, cache_folder):
    def refuse(*args):
        raise PermissionError

    launch(module)
    monkeypatch.setattr(os, "utime", refuse)  # root would ignore the folder's mode
    monkeypatch.setattr(cache, "write_whole", refuse)
    launch(module), launch(module, pipeline=0)
    assert len(builds) == 2 and len(files_in(cache_folder)) == 1


def test_a_write_that_runs_out_of_space_leaves_nothing(module, cache_folder):
    executable, before = launch(module).executable, files_in(cache_folder)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        cache.store("a" * 64, executable)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files_in(cache_folder) == before


@pytest.fixture
def numbered(module, cache_folder, monkeypatch):
    """`numbered(n)` is a key and an executable. All go to one shard, which has room for three."""
    executable = launch(module).executable
    monkeypatch.setattr(cache, "MAX_BYTES", cache.SHARDS * (3 * files_in(cache_folder)[0].stat().st_size + 100))
    shutil.rmtree(cache_folder)
    return lambda number: (f"{number:064x}", replace(executable, elf=executable.elf + bytes([number])))


def test_the_least_recently_used_go_and_only_files_of_ours(numbered, cache_folder):
    (shard := cache_folder / "0").mkdir(parents=True)
    for name in ("notes.txt", f"{9:064x}.left_by_a_kill.partial"):
        (shard / name).write_bytes(bytes(100))
        os.utime(shard / name, (0, 0))
    for number in (1, 2, 3):
        cache.store(*numbered(number))
        os.utime(shard / numbered(number)[0], (number, number))
    assert cache.fetch(numbered(1)[0])
    cache.store(*numbered(4))
    key, executable = numbered(5)
    cache.store(key, replace(executable, elf=bytes(cache.MAX_BYTES)))
    assert [each.name.lstrip("0") for each in files_in(cache_folder)] == ["1", "3", "4", "notes.txt"]


KILLED = """
import os, resource, signal, sys
import mtiac
from mtiac.runtime.compiling import cache
file, key, moment = sys.argv[1:]
executable = mtiac.load(file)
if moment == "writing":  # the system ends a process that writes past this size
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
else:
    os.replace = lambda *_: signal.raise_signal(signal.SIGKILL)
cache.store(key, executable)
"""


@pytest.mark.parametrize(("moment", "cause"), [("writing", signal.SIGXFSZ), ("renaming", signal.SIGKILL)])
def test_a_process_that_is_killed_in_a_store_leaves_a_miss(module, builds, cache_folder, tmp_path, moment, cause):
    (tmp_path / "k.elf").write_bytes(launch(module).elf)
    (entry,) = files_in(cache_folder)
    entry.unlink()
    killed = subprocess.run([sys.executable, "-B", "-c", KILLED, tmp_path / "k.elf", entry.name, moment])
    (left,) = files_in(cache_folder)
    assert killed.returncode == -cause and left.stat().st_size >= 500 and not entry.exists()
    launch(module), launch(module)
    assert len(builds) == 2 and entry.exists()


def test_stores_evictions_and_fetches_may_race(numbered):
    def use(turn):
        key, executable = numbered(turn % 5)
        cache.store(key, executable)
        found = cache.fetch(key)
        assert found is None or found.elf == executable.elf
        return found

    with ThreadPoolExecutor(4) as pool:
        assert any(list(pool.map(use, range(60))))


@pytest.mark.parametrize(
    ("chosen", "xdg", "place"),
    [
        ("", "{}/xdg", "xdg/mtiac"),
        ("1", "", "home/.cache/mtiac"),
        ("", "relative", "home/.cache/mtiac"),
        ("~/mine", "{}/xdg", "home/mine"),
        ("off", "{}/xdg", None),
        ("0", "{}/xdg", None),
    ],
)
def test_the_environment_places_it(module, tmp_path, monkeypatch, chosen, xdg, place):
    monkeypatch.chdir(tmp_path)
    for name, value in {cache.VARIABLE: chosen, "XDG_CACHE_HOME": xdg, "HOME": "{}/home"}.items():
        monkeypatch.setenv(name, value.format(tmp_path))
    launch(module)
    assert [each.parents[1] for each in files_in(tmp_path)] == ([tmp_path / place] if place else [])


def test_the_fingerprint_follows_the_compilers_files_and_libraries(tmp_path, monkeypatch):
    fingerprint, edit = cache._fingerprint.__wrapped__, partial(Path.write_text, data="# edited")
    seen = [fingerprint()]
    for name in ("mtiac.passes", "mtiac.codegen", "mtiac.dialects"):
        package = importlib.import_module(name)
        monkeypatch.setattr(package, "__path__", [str(shutil.copytree(package.__path__[0], tmp_path / name))])
    assert fingerprint() == seen[0]
    for name in ("mtiac.passes/convert/messages.py", "mtiac.codegen/runtime.ll", "mtiac.dialects/mtia/commands.py"):
        edit(tmp_path / name)
        assert fingerprint() is None  # this process may hold the old code
        os.utime(tmp_path / name, (0, 0))
        seen.append(fingerprint())
    for library in ("torch-mlir", "llvmlite"):
        monkeypatch.setattr(cache, "_version", lambda name, library=library: "2" if name == library else "1")
        seen.append(fingerprint())
    assert all(seen) and len(set(seen)) == 6


def test_nothing_is_stored_once_the_compiler_has_been_edited(module, cache_folder, monkeypatch):
    assert cache._fingerprint()
    monkeypatch.setattr(mtiac, "_IMPORTED_AT", 0)
    launch(module)
    assert not cache_folder.exists()


def test_what_scripts_read_of_a_compiled_kernel(module):
    run = launch(module)
    assert (run.asm["ttir"], run.asm["llir"]) == (run.asm["tt"], run.asm["llvm"])
    assert vars(run.metadata.target) == vars(Driver().get_current_target())
    assert bytes.fromhex(run.hash) and run.metadata.hash == run.hash
    for stage in ("ptx", "cubin", "ttgir"):
        assert stage not in run.asm
        with pytest.raises(KeyError, match="only a GPU has it"):
            run.asm[stage]


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("i >= 0", "i >= 1", True),
        ("x * SCALE", "x + SCALE", True),
        ("constexpr(2)", "constexpr(2.0)", True),
        ("min(", "max(", True),
        ("LIMIT = 64", "LIMIT = 32", True),
        ("constexpr(5)", "constexpr(6)", False),
        ("LIMIT = 64", "LIMIT = 64\nx = i = 3", False),
    ],
)
def test_a_functions_key_follows_what_it_names(module, load_source, old, new, matters):
    assert (load_source(SOURCE.replace(old, new)).kernel.cache_key != module.kernel.cache_key) == matters


def test_a_functions_key_follows_a_global_whose_name_it_assigns_to(load_source):
    source = SOURCE.replace("return x * SCALE", "SCALE = SCALE + 1\n    return x * SCALE")
    assert load_source(source).kernel.cache_key != load_source(source.replace("(2)", "(3)")).kernel.cache_key


def test_a_functions_key_follows_modules_classes_and_recursion(load_source, module):
    caller = load_source("""
import mtiac
from mtiac.language.aggregates import aggregate

@aggregate
class Pair:
    first: int

    @mtiac.jit
    def scaled(self):
        return helpers.scaled(self.first)

@mtiac.jit
def kernel(x):
    kernel(Pair(x).scaled())
""")
    caller.helpers = module
    before = caller.kernel.cache_key
    module.SCALE = tl.constexpr(3)
    assert caller.kernel.cache_key != before
    module.SCALE = tl.constexpr(2)
    assert caller.kernel.cache_key == before
