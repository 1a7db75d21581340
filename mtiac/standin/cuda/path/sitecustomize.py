"""What each child interpreter of `mtiac run --as-cuda` starts with. It then gives way to any module that it hides."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

if find_spec("mtiac"):
    from mtiac.standin.cuda import install

    install()

_others = [folder for folder in sys.path if os.path.abspath(folder) != os.path.dirname(__file__)]
if (_hidden := PathFinder.find_spec(__name__, _others)) and _hidden.loader:
    sys.modules[__name__] = module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules[__name__])
