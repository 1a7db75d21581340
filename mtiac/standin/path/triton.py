"""What `import triton` finds first in a child of `mtiac run`. It installs the finder and gives way to its module."""

from importlib import import_module

from mtiac.standin.finder import install

install()
import_module("triton")
