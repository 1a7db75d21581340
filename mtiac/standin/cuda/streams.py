"""Streams and events. A launch is over when it returns, so there is never anything to wait for."""

from contextvars import ContextVar
from typing import Any, NoReturn, Self

import torch

from mtiac.runtime import elapsed
from mtiac.runtime.launching import history
from mtiac.runtime.settings import active_settings
from mtiac.standin.cuda.device import DEVICE, always, answer, is_cuda
from mtiac.target.errors import MtiacError


class Event:
    """A moment of simulated time, which only launches advance."""

    device, cuda_event = DEVICE, 0
    query, synchronize, wait = always(True), always(None), always(None)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._cycle: int | None = None

    def record(self, stream: Any = None) -> None:
        self._cycle = elapsed.clock()

    def elapsed_time(self, end_event: "Event") -> float:
        if self._cycle is None or end_event._cycle is None:
            raise RuntimeError("elapsed_time needs two events that have been recorded")
        return history.milliseconds(end_event._cycle - self._cycle, active_settings().machine())


class Stream:
    device, device_index, cuda_stream, stream_id = DEVICE, 0, 0, 0
    query, is_capturing = always(True), always(False)
    synchronize = wait_event = wait_stream = always(None)
    priority_range = staticmethod(always((0, 0)))

    def __init__(self, device: Any = None, priority: int = 0, **kwargs: Any) -> None:
        self.priority = priority
        self._outer: list[Stream] = []

    def record_event(self, event: Event | None = None) -> Event:
        (event := event or Event()).record()
        return event

    def __enter__(self) -> Self:
        self._outer.append(_current.get())
        _current.set(self)
        return self

    def __exit__(self, *_: Any) -> None:
        _current.set(self._outer.pop())


_DEFAULT = Stream()
_current = ContextVar("stream", default=_DEFAULT)


class StreamContext:
    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream or _current.get()

    def __enter__(self) -> None:
        self.stream.__enter__()

    def __exit__(self, *_: Any) -> None:
        self.stream.__exit__()


def _refuse_graphs(*args: Any, **kwargs: Any) -> NoReturn:
    raise MtiacError("--as-cuda cannot capture CUDA graphs; turn them off, and call the function itself")


def _for_any_device(generic: Any, own: type) -> type:
    """In place of `torch.Stream` or `torch.Event`, which would look for CUDA's driver."""

    class Either(type):
        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, generic if cls is chooser else ()) or super().__instancecheck__(instance)

        def __subclasscheck__(cls, subclass: type) -> bool:
            return issubclass(subclass, generic if cls is chooser else ()) or super().__subclasscheck__(subclass)

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            device = next(iter(args), kwargs.get("device"))
            is_ours = cls is chooser and "stream_id" not in kwargs and (device is None or is_cuda(device))
            return own(*args, **kwargs) if is_ours else super().__call__(*args, **kwargs)

    chooser = Either(generic.__name__, (generic,), {})
    return chooser


def install() -> None:
    torch.Stream, torch.Event = _for_any_device(torch.Stream, Stream), _for_any_device(torch.Event, Event)
    answer(
        **dict.fromkeys(("Stream", "ExternalStream"), Stream),
        StreamContext=StreamContext,
        Event=Event,
        current_stream=lambda device=None: _current.get(),
        default_stream=always(_DEFAULT),
        set_stream=_current.set,
        is_current_stream_capturing=always(False),
    )
    torch.cuda.CUDAGraph.__new__ = _refuse_graphs
    vars(torch._C).update(_cuda_getCurrentRawStream=always(0))
