"""Every expression has the type and shape that Triton gives it, or is rejected by both."""

import itertools
import re

import pytest

from mtiac.target.errors import CompileError

TYPES = ["i1", "i8", "u8", "i16", "i32", "u32", "i64", "u64", "fp8e5", "fp16", "bf16", "fp32", "fp64"]
NUMBERS = ["True", "3", "-3", "300", "2**31", "2**40", "2**63", "0.5", "1e300"]
BINARY = ["{} + {}", "{} / {}", "{} // {}", "{} % {}", "{} & {}", "{} >> {}", "{} < {}", "tl.maximum({}, {})"]
BINARY += ["tl.where(c, {}, {})"]
UNARY = """-a; ~a; not a; a and a; tl.abs(a); tl.exp(a); tl.sqrt_rn(a); tl.floor(a); tl.sigmoid(a); tl.sum(a); tl.max(a)
tl.min(a, 0, keep_dims=True); tl.argmax(a, 0); tl.max(a, 0, return_indices=True)[0]; tl.cumsum(a); tl.cumprod(a, 0)
tl.xor_sum(a); tl.sum(a, dtype=tl.float32); tl.clamp(a, 0, 1.5); tl.clamp(a, a, 1); tl.umulhi(a, a); tl.div_rn(a, a)
tl.fdiv(a, a); tl.cdiv(a, 1); tl.softmax(a); tl.sort(a); tl.topk(a, 2); tl.flip(a); tl.zeros_like(a); tl.rand(1, a)
a.to(tl.int16, bitcast=True); a.to(tl.float16, fp_downcast_rounding="rtz"); tl.histogram(a, 8); tl.fma(a, a, 0.5)
p + a; p - a; a + p; tl.load(p + tl.arange(0, 4), c, 1.0); tl.atomic_add(p, 1.0); tl.atomic_max(p, 1.0)
tl.extra.libdevice.isnan(a); tl.extra.libdevice.signbit(a); tl.extra.libdevice.ilogb(a); tl.extra.libdevice.tanh(a)
tl.dot(a[:, None] + tl.zeros((4, 32), a.dtype), a[None, :] + tl.zeros((32, 4), a.dtype))"""
SHAPES = """a[:, None]; a[None]; a[None, :, None]; a[:, :]; a[0]; a[1:]; m + a; m + a[:, None]; m.T; a.T; tl.trans(a)
m[None].trans(); m[None].permute(2, 0, 1); m.permute(0, 0); m.reshape(4, 2); m.reshape([8]); m.reshape(3, 3); m.ravel()
tl.expand_dims(m, (0, -1)); tl.expand_dims(m, (0, 0)); tl.expand_dims(m, 3); tl.broadcast_to(a, 2, 4); tl.join(m, a)
a[None].broadcast_to(8, 4); tl.broadcast(a, m)[0]; tl.join(b, b); tl.split(m.T)[0]; tl.split(m)[0]; tl.interleave(m, m)
tl.split(tl.arange(0, 2))[1]; tl.cat(m, m); tl.cat(m, m, dim=-1); tl.cat(a, m); tl.squeeze(a[None], 0); tl.squeeze(m, 0)
tl.unsqueeze(m, -1); tl.sum(m); tl.sum(m, keep_dims=True); tl.sum(m, -1); tl.sum(m, 2); tl.argmin(m, 1, keep_dims=True)
tl.gather(m, tl.zeros((2, 8), tl.int32), 1); tl.gather(m, tl.zeros((4, 8), tl.int32), 1); tl.arange(0, 3)
tl.arange(4, 6); tl.arange(2, 2); tl.arange(-2, 2); tl.zeros((), tl.int8); tl.zeros((2048, 1024), tl.int8); a.item()
tl.full((1, 1), 2, tl.int8).item(); tl.load(p, c); tl.load(p + tl.arange(0, 4), c[None, :]); tl.load(a); p + p; p == p
p.to(tl.int64); p.to(tl.int32); p.to(tl.int1); tl.where(c, p, p).to(tl.uint64); tl.program_id(3); tl.sort(m, 0)
tl.load(p, other=1.0); tl.topk(m, 8); tl.multiple_of(m, 4); tl.multiple_of(m, (1, 4))
tl.swizzle2d(c + 0, 1, 4, 4, 2)[1]"""

KERNEL = """
@jit
def kernel(p, q):
    a = tl.load(p + tl.arange(0, 4))
    b = tl.load(q)
    c = tl.arange(0, 4) < 2
    m = tl.zeros((2, 4), tl.int32)
    result = {expression}
    tl.static_print(result.dtype, result.shape)
"""


def outcome(compile_, error, capsys, *arguments):
    try:
        compile_(*arguments)
    except error:
        capsys.readouterr()
        return "rejected"
    return re.findall(r"\w*\d\w*", capsys.readouterr().out)


def compare(kernels, capsys, expression, signatures):
    differences = []
    kernel = kernels.load_with_triton(KERNEL.format(expression=expression)).kernel
    for a, b in signatures:
        arguments = (kernel, f"*{a}", f"*{b}")
        theirs = outcome(kernels.theirs, Exception, capsys, *arguments)
        ours = outcome(kernels.ours, CompileError, capsys, *arguments)
        if ours != theirs:
            differences.append(f"{a}, {b}: {ours}, but Triton: {theirs}")
    assert not differences, "; ".join(differences)


def listed(text):
    return text.replace("\n", "; ").split("; ")


pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("template", BINARY)
@pytest.mark.slow
def test_two_tensors(kernels, capsys, template):
    signatures = itertools.combinations_with_replacement(TYPES, 2)
    compare(kernels, capsys, template.format("a", "b"), signatures)


@pytest.mark.parametrize("template", ["{1} - {0}", "{0} // {1}", "{0} / {1}", "tl.where(c, {0}, {1})"])
@pytest.mark.parametrize("number", NUMBERS)
@pytest.mark.slow
def test_a_tensor_and_a_number(kernels, capsys, template, number):
    compare(kernels, capsys, template.format("a", number), zip(TYPES, TYPES, strict=True))


@pytest.mark.parametrize("expression", listed(UNARY))
@pytest.mark.slow
def test_one_tensor(kernels, capsys, expression):
    expression = f"({expression}).to(tl.int64)" if expression in ("p + a", "p - a", "a + p") else expression
    compare(kernels, capsys, expression, zip(TYPES, TYPES, strict=True))


@pytest.mark.parametrize("expression", listed(SHAPES))
def test_shapes(kernels, capsys, expression):
    compare(kernels, capsys, expression, [("i32", "i32")])
