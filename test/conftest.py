"""Fixtures that several folders need: kernels given as source, and what the command line would set."""

import gc
import importlib.util
import itertools
import os
import signal
import sys
import textwrap
from pathlib import Path

import pytest

from mtiac.runtime.compiling import cache
from mtiac.runtime.settings import Settings, active_settings
from mtiac.standin.finder import FINDER

WORKLOADS = Path(__file__).parents[1] / "benchmarks" / "workloads" / "kernels.py"
HEADER = """\
import mtiac
import mtiac.language as tl
from mtiac.language.extra import libdevice
"""


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail a test that skips, as CI does.")


def _failed_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"--no-skips forbids this. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _failed_if_skipped((yield), collector.config)


def pytest_configure():
    gc.set_threshold(50_000)  # with PyTorch loaded, each full collection walks millions of objects
    # A shell's background job ignores Ctrl-C, and so would the children that some tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _temporary_cache(tmp_path_factory):
    """Keeps the tests and their children out of the user's compile cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(cache.VARIABLE, str(folder := tmp_path_factory.mktemp("cache")))
        yield (folder / str(number) for number in itertools.count())


@pytest.fixture(autouse=True)
def cache_folder(_temporary_cache):
    """Each test has a cache of its own, since some patch the passes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(cache.VARIABLE, str(folder := next(_temporary_cache)))
        yield folder


@pytest.fixture(scope="session")
def load_source(tmp_path_factory):
    """`load_source(text)` gives it as a module, in a file of its own, since a kernel is compiled from its file."""
    folder, numbers = tmp_path_factory.mktemp("kernels"), itertools.count()

    def load(text):
        path = folder / f"kernel{next(numbers)}.py"
        path.write_text(text, encoding="utf-8")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture(scope="session")
def define(load_source):
    """`define(body, *parameters)` gives a jit function. It may call those in the source `helpers`."""

    def make(body, *parameters, helpers=""):
        source = f"@mtiac.jit\ndef kernel({', '.join(parameters)}):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
        return load_source(f"{HEADER}{textwrap.dedent(helpers)}\n{source}").kernel

    return make


@pytest.fixture(scope="session")
def workload_kernels(load_source):
    """The kernels of `benchmarks/workloads`."""
    return load_source(WORKLOADS.read_text(encoding="utf-8").replace("triton", "mtiac"))


@pytest.fixture(autouse=True)
def _settings_put_back():
    before = active_settings()
    yield
    before.activate()


@pytest.fixture(autouse=True)
def _real_triton_put_back():
    """A command that a test runs in this process installs the stand-in, which the comparisons must not meet."""
    finders, paths, inherited = list(sys.meta_path), list(sys.path), os.environ.get("PYTHONPATH")
    real = {name: sys.modules[name] for name in _tritons_modules()} if "triton" in sys.modules else {}
    yield
    if FINDER in sys.meta_path and FINDER not in finders:
        sys.meta_path.remove(FINDER)
        sys.path[:] = paths
        os.environ.update(PYTHONPATH=inherited or "")
        for name in _tritons_modules():
            del sys.modules[name]
        sys.modules.update(real)


def _tritons_modules():
    return [name for name in sys.modules if name.startswith("triton") and name.partition(".")[0] == "triton"]


@pytest.fixture
def use_settings(tmp_path):
    """Puts `Settings` in force until the test ends. `machine` is the text of a machine file."""
    numbers = itertools.count()

    def use(machine=None, **settings):
        if machine is not None:
            path = tmp_path / f"machine{next(numbers)}.toml"  # a file is read only once
            path.write_text(machine, encoding="utf-8")
            settings["machine_file"] = str(path)
        Settings(**settings).activate()

    return use
