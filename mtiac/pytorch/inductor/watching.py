"""Watches the calls of a compiled model, for the operators that PyTorch runs between its graphs."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from types import FunctionType
from typing import Any

import torch
from torch._dynamo import eval_frame, trace_rules
from torch._dynamo.exc import BackendCompilerFailed
from torch._dynamo.guards import GuardBuilder
from torch._dynamo.source import AttrSource
from torch._dynamo.variables.builder import VariableBuilder
from torch._dynamo.variables.functions import TritonKernelVariable
from torch.utils._python_dispatch import TorchDispatchMode

from mtiac.language.functions import ConstexprFunction
from mtiac.pytorch import accounts
from mtiac.pytorch.accounts import Fallback
from mtiac.pytorch.inductor.operators import computes, name_of, users_place
from mtiac.pytorch.inductor.users_kernels import as_tritons, is_kernel
from mtiac.pytorch.options import BackendOptions
from mtiac.pytorch.traceable import TraceableHeuristics
from mtiac.runtime.arithmetic import cdiv
from mtiac.runtime.autotune import Heuristics
from mtiac.target.errors import MtiacError

NO_GRAPH = "it is outside the graphs that Dynamo captured; fullgraph=True says why"

_in_our_call: ContextVar[bool] = ContextVar("in_our_call", default=False)


@contextmanager
def our_errors() -> Iterator[None]:
    """PyTorch wraps whatever a backend raises, and asks for a bug report."""
    try:
        yield
    except BackendCompilerFailed as error:
        if isinstance(error.inner_exception, MtiacError):
            raise error.inner_exception.with_traceback(None) from None
        raise


class _HostWatcher(TorchDispatchMode):
    """Sees each operator that PyTorch runs itself, outside the graphs."""

    supports_higher_order_operators = True

    def __init__(self, options: BackendOptions) -> None:
        super().__init__()
        self.options = options

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if computes(operator):
            place = users_place((each.filename, each.lineno or 0) for each in traceback.extract_stack())
            accounts.outside_graphs(Fallback(name_of(operator), NO_GRAPH, *place), self.options)
        return operator(*args, **kwargs or {})


def _watched(call: Callable[..., Any], options: BackendOptions) -> Callable[..., Any]:
    @wraps(call)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if _in_our_call.get():
            return call(*args, **kwargs)
        token, fast_path = _in_our_call.set(True), torch.backends.mha.get_fastpath_enabled()
        torch.backends.mha.set_fastpath_enabled(False)  # it makes a whole transformer layer one operator of the host's
        try:
            with our_errors(), _HostWatcher(options):
                return call(*args, **kwargs)
        finally:
            torch.backends.mha.set_fastpath_enabled(fast_path)
            _in_our_call.reset(token)

    vars(watched)["_torchdynamo_wrapper_id"] = id(watched)  # lets Dynamo unwrap it, to compile it again
    return watched


def watch_calls_of(backend: Callable[..., Any]) -> None:
    """The only lasting changes to PyTorch. They do nothing to what is compiled for another backend."""

    def optimize(context: Any, target: Any) -> Any:
        compiled, chosen = optimize_anything(context, target), eval_frame.innermost_backend(context.callback)
        if getattr(chosen, "compiler_fn", chosen) is not backend or not isinstance(compiled, FunctionType):
            return compiled  # a module comes here again with its `forward`
        return _watched(compiled, BackendOptions.parse(getattr(chosen, "kwargs", {}).get("options")))

    def wrap(builder: Any, value: Any) -> Any:
        if _in_our_call.get() and type(value) is Heuristics:
            traceable = vars(value).setdefault("_traceable", TraceableHeuristics(value))
            return VariableBuilder(builder.tx, AttrSource(builder.source, "_traceable"))(traceable)
        if _in_our_call.get() and is_kernel(value):  # with no GPU, Dynamo would not look for kernels
            builder.install_guards(GuardBuilder.ID_MATCH)
            return TritonKernelVariable(as_tritons(value), None, None, source=builder.source)
        return wrap_anything(builder, value)

    wrap_anything, optimize_anything = VariableBuilder._wrap, eval_frame.OptimizeContext.__call__
    VariableBuilder._wrap, eval_frame.OptimizeContext.__call__ = wrap, optimize
    for package in ("mtiac", "mtiac.dialects", "mtiac.passes", "mtiac.sim"):  # a clone has them in four folders
        trace_rules.add(package)
    used_by_launches: tuple[Any, ...] = TraceableHeuristics, ConstexprFunction, cdiv.fn
    trace_rules.BUILTIN_INLINE_WHEN_CALLED.update(map(inspect.getfile, used_by_launches))
