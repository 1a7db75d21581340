"""The `options` that `torch.compile` hands to the backend."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mtiac.runtime.jit import LAUNCH_KEYWORDS
from mtiac.target.errors import MtiacError, did_you_mean

_OWN = ("strict", "templates")
# `dram` names one kernel's parameters, which mean nothing for a whole model.
_NAMES = (*_OWN, *(name for name in LAUNCH_KEYWORDS if name != "dram"))


@dataclass(frozen=True)
class BackendOptions:
    strict: bool = False
    templates: bool = True
    keywords: Mapping[str, Any] = field(default_factory=dict)  # for every launch

    @classmethod
    def parse(cls, given: Mapping[str, Any] | None) -> "BackendOptions":
        keywords = dict(given or {})
        for name in keywords.keys() - _NAMES:
            advice = did_you_mean(str(name), _NAMES, "`") or f"it takes {', '.join(_OWN)} and launch keywords"
            raise MtiacError(f'`{name}` is not an option of the backend "mtiac"; {advice}')
        own = {name: keywords.pop(name) for name in _OWN if name in keywords}
        for name, value in own.items():
            if value not in (False, True):
                raise MtiacError(f"the option `{name}` must be True or False, not {value!r}")
        return cls(**own, keywords=keywords)
