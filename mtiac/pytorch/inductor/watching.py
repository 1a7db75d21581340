"""Watches the calls of a compiled model, for the operators that PyTorch runs between its graphs."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import wraps
from itertools import dropwhile, takewhile
from types import FunctionType
from typing import Any

import torch
from torch._dynamo import convert_frame, eval_frame, trace_rules
from torch._dynamo.exc import BackendCompilerFailed
from torch._dynamo.guards import GuardBuilder
from torch._dynamo.source import AttrSource
from torch._dynamo.variables.builder import VariableBuilder
from torch._dynamo.variables.functions import TritonKernelVariable
from torch._inductor.output_code import CompiledFxGraph
from torch.utils._python_dispatch import TorchDispatchMode, _push_mode
from torch.utils._pytree import tree_leaves

from mtiac.language.functions import ConstexprFunction
from mtiac.pytorch import accounts
from mtiac.pytorch.accounts import Fallback
from mtiac.pytorch.flops import flops_of, tensors_in
from mtiac.pytorch.inductor.operators import computes, name_of, users_place
from mtiac.pytorch.inductor.users_kernels import as_tritons, is_kernel
from mtiac.pytorch.options import BackendOptions
from mtiac.pytorch.traceable import TraceableHeuristics
from mtiac.pytorch.uncomputed import run_on_host
from mtiac.runtime.arguments.uncomputed import any_marked
from mtiac.runtime.arithmetic import cdiv
from mtiac.runtime.autotune import Heuristics
from mtiac.runtime.settings import active_settings
from mtiac.target.errors import MtiacError

NO_GRAPH = "it is outside the graphs that Dynamo captured; fullgraph=True says why"
OTHER_BACKEND = "it was compiled for another backend, and a graph break keeps Dynamo from tracing through it"

_watcher: ContextVar["_HostWatcher | None"] = ContextVar("watcher", default=None)  # during a call of ours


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
        self.options, self.has_seen_any = options, False

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(operator, "is_view", False):  # in inference mode `to` and `reshape` come whole, and may copy
            with self:
                if (result := operator.decompose(*args, **kwargs or {})) is not NotImplemented:
                    return result
        return _run(operator, args, kwargs, self.note(name_of(operator), NO_GRAPH) if computes(operator) else None)

    def note(self, name: str, reason: str) -> Fallback:
        self.has_seen_any = True
        accounts.outside_graphs(fallback := Fallback(name, reason, *users_place(_stack())), self.options)
        return fallback


class _HostGuard(TorchDispatchMode):
    """Sees each operator that a graph leaves to PyTorch."""

    supports_higher_order_operators = True

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _run(operator, args, kwargs, accounts.fallback_under_way() if computes(operator) else None)


def guarding_host(options: BackendOptions) -> AbstractContextManager[Any]:
    """For a graph's run."""
    may_skip = options.keywords.get("timing_only", active_settings().timing_only) or any_marked()
    return _HostGuard() if may_skip or not options.strict else nullcontext()


def _run(operator: Any, args: Any, kwargs: Any, fallback: Fallback | None) -> Any:
    kwargs, reads = kwargs or {}, computes(operator) or operator is torch.ops.aten._local_scalar_dense.default
    if not reads or getattr(operator, "namespace", None) == "mtiac":
        return operator(*args, **kwargs)
    result = run_on_host(operator, args, kwargs, _place)
    if fallback:
        inputs = tensors_in((args, [value for name, value in kwargs.items() if name != "out"]))
        accounts.count_on_host(fallback, flops_of(operator, args, kwargs, result), inputs, tensors_in(result))
    return result


def _place() -> tuple[str, int]:
    step = accounts.fallback_under_way()
    return (step.file, step.line) if step and step.file else users_place(_stack())


def _stack() -> list[tuple[str, int]]:
    return [(each.filename, each.lineno or 0) for each in traceback.extract_stack()]


def _watch_backward(results: Any, first: int, watcher: _HostWatcher) -> None:
    """What ran between the graphs has its gradient computed between them too. `first` numbers the call's first node."""

    def begin(_: Any) -> None:
        if not _watcher.get():
            _push_mode(watcher)  # autograd restores the modes after each node

    waiting = [each.grad_fn for each in tree_leaves(results) if isinstance(each, torch.Tensor)]
    made, seen = range(first, torch._C._autograd._get_sequence_nr()), set()
    while waiting:
        if (node := waiting.pop()) and node not in seen and node._sequence_nr() in made:
            seen.add(node)
            waiting += [following for following, _ in node.next_functions]
            if node.name() != "CompiledFunctionBackward":
                node.register_prehook(begin)


def _watched(call: Callable[..., Any], options: BackendOptions) -> Callable[..., Any]:
    @wraps(call)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if _watcher.get():
            return call(*args, **kwargs)
        token, fast_path = _watcher.set(watcher := _HostWatcher(options)), torch.backends.mha.get_fastpath_enabled()
        torch.backends.mha.set_fastpath_enabled(False)  # it makes a whole transformer layer one operator of the host's
        try:
            accounts.begin_call()
            first = torch._C._autograd._get_sequence_nr()
            with our_errors(), watcher:
                results = call(*args, **kwargs)
            if watcher.has_seen_any:
                _watch_backward(results, first, watcher)
            return results
        finally:
            torch.backends.mha.set_fastpath_enabled(fast_path)
            _watcher.reset(token)

    vars(watched)["_torchdynamo_wrapper_id"] = id(watched)  # lets Dynamo unwrap it, to compile it again
    return watched


def is_part_of_call(graph: torch.fx.GraphModule) -> bool:
    """Whether a graph that Dynamo is compiling ends at a graph break, or is called by more of the model."""
    callers = takewhile(lambda place: place[0] != convert_frame.__file__, _stack())
    within_call = dropwhile(lambda place: place[0] != __file__, callers)
    reason = getattr(graph, "compile_subgraph_reason", None)
    return bool((reason and reason.graph_break) or users_place(within_call)[0])


def watch_calls_of(backend: Callable[..., Any]) -> None:
    """The only lasting changes to PyTorch. They do nothing outside the calls of what is compiled for `backend`."""

    def optimize(context: Any, target: Any) -> Any:
        compiled, chosen = optimize_anything(context, target), eval_frame.innermost_backend(context.callback)
        if getattr(chosen, "compiler_fn", chosen) is not backend or not isinstance(compiled, FunctionType):
            return compiled  # a module comes here again with its `forward`
        return _watched(compiled, BackendOptions.parse(getattr(chosen, "kwargs", {}).get("options")))

    def wrap(builder: Any, value: Any) -> Any:
        if _watcher.get() and type(value) is Heuristics:
            traceable = vars(value).setdefault("_traceable", TraceableHeuristics(value))
            return VariableBuilder(builder.tx, AttrSource(builder.source, "_traceable"))(traceable)
        if _watcher.get() and is_kernel(value):  # with no GPU, Dynamo would not look for kernels
            builder.install_guards(GuardBuilder.ID_MATCH)
            return TritonKernelVariable(as_tritons(value), None, None, source=builder.source)
        return wrap_anything(builder, value)

    def run(graph: Any, *args: Any, **kwargs: Any) -> Any:
        if (watcher := _watcher.get()) and not hasattr(graph, "is_for_mtiac"):  # its C++ calls no operators
            watcher.note("a graph of Inductor's", OTHER_BACKEND)
        return run_anything(graph, *args, **kwargs)

    run_anything, CompiledFxGraph.__call__ = CompiledFxGraph.__call__, run
    wrap_anything, optimize_anything = VariableBuilder._wrap, eval_frame.OptimizeContext.__call__
    VariableBuilder._wrap, eval_frame.OptimizeContext.__call__ = wrap, optimize
    for package in ("mtiac", "mtiac.dialects", "mtiac.passes", "mtiac.sim"):  # a clone has them in four folders
        trace_rules.add(package)
    used_by_launches: tuple[Any, ...] = TraceableHeuristics, ConstexprFunction, cdiv.fn
    trace_rules.BUILTIN_INLINE_WHEN_CALLED.update(map(inspect.getfile, used_by_launches))
