"""Cases for Triton's tutorials."""

import ast
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType

import torch
import torch.nn.functional as F
from cases import Case, data, label, variable
from torch import Tensor, float8_e4m3fn, float8_e5m2, float16, float32

# Only the tutorials' own demonstrations use these.
UNUSED_IMPORTS = {"pytest", "tabulate"}


def cases(folder: Path) -> Iterator[Case]:
    yield from vector_add(load(folder / "01-vector-add.py", "add"))
    yield from softmax(load(folder / "02-fused-softmax.py", "softmax"))
    yield from matmul(load(folder / "03-matrix-multiplication.py", "matmul"))
    yield from dropout(load(folder / "04-low-memory-dropout.py", "seeded_dropout"))
    yield from layer_norm(load(folder / "05-layer-norm.py", "LayerNorm"))
    yield from attention(load(folder / "06-fused-attention.py", "_attention"))
    yield from grouped_gemm(load(folder / "08-grouped-gemm.py", "group_gemm_tma_fn"))
    yield from persistent_matmul(load(folder / "09-persistent-matmul.py", "matmul_descriptor_persistent"))


def load(file: Path, last: str) -> ModuleType:
    """Run a tutorial as far as the definition of `last`, without its printing. Its large demonstrations come later."""
    statements = ast.parse(file.read_text()).body
    end = [getattr(each, "name", None) for each in statements].index(last) + 1
    kept = [each for each in statements[:end] if not _is_demonstration(each)]
    module = ModuleType(file.stem)
    exec(compile(ast.Module(kept, []), file, "exec"), vars(module))
    return module


def _is_demonstration(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Import):
        return statement.names[0].name in UNUSED_IMPORTS
    return isinstance(statement, ast.Expr)


def vector_add(tutorial: ModuleType) -> Iterator[Case]:
    for dtype, size in (float32, 98432), (float32, 1), (float16, 3001):
        arguments = data(size, dtype=dtype), data(size, dtype=dtype)
        yield Case("tutorial/vector_add", label(dtype, size), tutorial.add, torch.add, arguments)


def softmax(tutorial: ModuleType) -> Iterator[Case]:
    for dtype, *shape in (float32, 600, 781), (float32, 3, 12672), (float16, 17, 256):
        x = data(*shape, dtype=dtype)
        yield Case("tutorial/softmax", label(dtype, *shape), tutorial.softmax, partial(torch.softmax, dim=1), [x])


def matmul(tutorial: ModuleType) -> Iterator[Case]:
    case = partial(Case, "tutorial/matmul")
    for m, n, k in (256, 128, 192), (133, 77, 201):
        arguments = data(m, k, dtype=float16), data(k, n, dtype=float16)
        yield case(label(float16, m, n, k), tutorial.matmul, torch.matmul, arguments)
    activated = partial(tutorial.matmul, activation="leaky_relu")
    yield case(f"{label(float16, m, n, k)} leaky ReLU", activated, lambda a, b: F.leaky_relu(a @ b), arguments)
    arguments = data(70, 96, dtype=float8_e5m2), data(80, 96, dtype=float8_e5m2).T
    yield case(label(float8_e5m2, 70, 80, 96), tutorial.matmul, torch.matmul, arguments, tolerance=1e-3)


def dropout(tutorial: ModuleType) -> Iterator[Case]:
    def masked(x: Tensor, keep: Tensor, p: float) -> Tensor:
        return x * keep / (1 - p)

    def seeded(x: Tensor, p: float, seed: int) -> Tensor:
        return masked(x, _philox_uniform(seed, len(x)) > p, p)

    x, keep = data(5001), torch.randint(2, (5001,), dtype=torch.int32)
    yield Case("tutorial/dropout", "float32 5001 given mask", tutorial.dropout, masked, (x, keep, 0.3))
    yield Case("tutorial/dropout", "float32 5001 seeded", tutorial.seeded_dropout, seeded, (x, 0.3, 123))


def _philox_uniform(seed: int, count: int) -> Tensor:
    """The first word of Philox 4x32-10 for each counter, scaled as `tl.rand` scales it."""
    words = []
    for counter in range(count):
        a, b, c, d, low_key, high_key = counter, 0, 0, 0, seed, 0
        for _ in range(10):
            (a_high, a_low), (c_high, c_low) = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
            a, b, c, d = c_high ^ b ^ low_key, c_low, a_high ^ d ^ high_key, a_low
            low_key, high_key = (low_key + 0x9E3779B9) % 2**32, (high_key + 0xBB67AE85) % 2**32
        words.append(min(a, 2**32 - 1 - a))
    return torch.tensor(words, dtype=torch.float64) / 2**31


def layer_norm(tutorial: ModuleType) -> Iterator[Case]:
    # With more than 256 rows, programs share the locks of the backward pass.
    for dtype, rows, width in (float32, 300, 200), (float16, 33, 1000), (float16, 5, 8192):
        weight, bias = variable(width, dtype=dtype), variable(width, dtype=dtype)
        arguments = variable(rows, width, dtype=dtype), (width,), weight, bias, 1e-5
        yield Case("tutorial/layer_norm", label(dtype, rows, width), tutorial.LayerNorm.apply, F.layer_norm, arguments)


def attention(tutorial: ModuleType) -> Iterator[Case]:
    def reference(q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float) -> Tensor:
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, scale=scale)

    case = partial(Case, "tutorial/attention", function=tutorial._attention.apply, reference=reference)
    # The backward pass rounds the scaled keys and the probabilities to FP16.
    training = partial(case, tolerance=1e-2)
    for causal, shape in (True, (1, 2, 256, 64)), (False, (2, 1, 128, 128)):
        arguments = *(variable(*shape, dtype=float16, scale=0.5) for _ in "qkv"), causal, 0.5
        yield training(label(float16, *shape) + " causal" * causal, arguments=arguments)

    shape = 1, 2, 128, 32
    arguments = *(variable(*shape, dtype=float16, scale=0.5) for _ in "qkv"), True, 0.5
    yield training(f"{label(float16, *shape)} causal", arguments=arguments)

    # The kernel finds only the first head of a transposed V.
    q, k, v = (data(1, 1, *shape, dtype=float8_e5m2, scale=0.5) for shape in [(128, 32), (128, 32), (32, 128)])
    yield case(label(float8_e5m2, *q.shape), arguments=(q, k, v.mT, False, 0.5), tolerance=0.3)


def grouped_gemm(tutorial: ModuleType) -> Iterator[Case]:
    def in_pairs(function: Callable[..., list[Tensor]]) -> Callable[..., list[Tensor]]:
        return lambda *operands: function(operands[::2], operands[1::2])

    def products(*operands: Tensor) -> list[Tensor]:
        return list(map(torch.matmul, operands[::2], operands[1::2]))

    def with_descriptors(lefts: list[Tensor], rights: list[Tensor]) -> list[Tensor]:
        return tutorial.group_gemm_tma_fn(lefts, [each.T.contiguous() for each in rights])

    def operands(*sizes: tuple[int, int, int]) -> list[Tensor]:
        return [data(*shape, dtype=float16) for m, n, k in sizes for shape in [(m, k), (k, n)]]

    case = partial(Case, "tutorial/grouped_gemm", reference=products)
    whole = operands((256, 128, 64), (128, 128, 192), (128, 256, 128))  # this kernel has no masks
    yield case("float16 3 problems", in_pairs(tutorial.group_gemm_fn), arguments=whole)
    ragged = operands((300, 136, 72), (5, 24, 200), (130, 520, 40))
    yield case("float16 3 ragged problems, descriptors", in_pairs(with_descriptors), arguments=ragged)


def persistent_matmul(tutorial: ModuleType) -> Iterator[Case]:
    functions = {
        "naive": lambda a, b: tutorial.matmul(a, b.T),
        "persistent": lambda a, b: tutorial.matmul_persistent(a, b.T),
        "tma": partial(tutorial.matmul_tma, warp_specialize=False),
        "tma persistent": partial(tutorial.matmul_tma_persistent, warp_specialize=False),
        "descriptor persistent": partial(tutorial.matmul_descriptor_persistent, warp_specialize=False),
    }
    for dtype, m, n, k in (float16, 300, 272, 144), (float8_e4m3fn, 40, 48, 80):
        for name, function in functions.items():
            arguments = data(m, k, dtype=dtype), data(n, k, dtype=dtype)
            yield Case("tutorial/persistent_matmul", f"{label(dtype, m, n, k)} {name}", function, F.linear, arguments)
