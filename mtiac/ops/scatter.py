"""Scatters that combine by something other than a sum."""

from typing import Any

import mtiac.language as tl
from mtiac.ops.blocks import Constant, span
from mtiac.ops.launching import launch
from mtiac.ops.many import concatenate
from mtiac.ops.operands import operand
from mtiac.runtime.arithmetic import cdiv
from mtiac.runtime.jit import jit

LANES = 32  # lanes that meet at one place take a round each, and the rest wait for them


def combine_into(out: Any, start: Any, places: Any, values: Any, kind: str, **keywords: Any) -> None:
    """`out` is `start`, with each value taken into the product, "amax" or "amin" at its place. All are vectors."""
    floats = {
        name: operand(name, each, ["float32"], 1, 1).argument() for name, each in (("values", values), ("out", out))
    }
    where = operand("places", places, ["int64"], 1, 1).argument()
    concatenate([start[None]], 0, out[None], **keywords)
    sizes = len(values), len(out)
    launch(combine_kernel, cdiv(sizes[0], LANES), keywords, places=where, **floats, sizes=sizes, KIND=kind, BLOCK=LANES)


@jit(debug=True)
def combine_kernel(places: Any, values: Any, out: Any, sizes: Any, KIND: Constant, BLOCK: Constant) -> None:
    first = tl.program_id(0).to(tl.int64) * BLOCK
    at = span(first, sizes[0] - first, BLOCK)
    value = tl.load(values.data + at.indices * values.strides[0], at.live, 0)
    place = tl.load(places.data + at.indices * places.strides[0], at.live, 0)
    tl.device_assert((place >= 0) & (place < sizes[1]), "index out of bounds")
    words = (out.data + place * out.strides[0]).to(tl.pointer_type(tl.int32))
    waiting, seen = at.live, tl.load(words, volatile=True)
    while tl.max(waiting.to(tl.int32)) > 0:
        old = seen.to(tl.float32, bitcast=True)
        if KIND == "prod":
            new = old * value
        else:
            new = tl.where((value != value) | (value > old if KIND == "amax" else value < old), value, old)
        found = tl.atomic_cas(words, seen, tl.where(waiting, new.to(tl.int32, bitcast=True), seen))
        waiting, seen = waiting & (found != seen), found
