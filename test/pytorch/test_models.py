"""What whole models need runs on the chip, in few launches, however it is spelled."""

import math
from collections import Counter

import pytest

import mtiac.pytorch

torch = pytest.importorskip("torch")
F = torch.nn.functional


def launches(profile):
    return Counter(kernel.name for kernel in profile.kernels for _ in range(kernel.launches))


def halves(*shapes):
    return [torch.randn(shape).half() for shape in shapes]


def test_a_batch_norm_a_residual_and_an_activation_are_fused_into_the_convolution(agree):
    def block(x, weight, mean, variance, gain, bias):
        return (F.batch_norm(F.conv2d(x, weight, padding=1), mean, variance, gain, bias) + x).relu()

    x, weight = (each.contiguous(memory_format=torch.channels_last) for each in halves((2, 16, 5, 6), (16, 16, 3, 3)))
    profile = agree(block, x, weight / 12, *torch.rand(4, 16).half() + 0.5, tolerance=5e-3)
    assert launches(profile) == {"convolution_kernel": 1}


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda *each: F.conv2d(*each, (2, 1), 1, (1, 2), 2), [(2, 8, 8, 7), (6, 4, 3, 3), (6,)]),
        (lambda *each: F.conv1d(*each, 2, 2, groups=5), [(2, 5, 12), (10, 1, 4), (10,)]),
        (lambda *each: F.conv_transpose2d(*each, 2, 1, 2, dilation=3), [(2, 3, 4, 5), (3, 4, 2, 3), (4,)]),
    ],
    ids=["grouped", "depthwise", "transposed"],
)
@pytest.mark.slow
def test_a_convolution_and_its_gradients(agree, function, shapes):
    agree(function, *(torch.randn(shape, requires_grad=True) for shape in shapes))


@pytest.mark.slow
def test_a_convolutions_result_has_eager_strides_where_they_matter(agree):
    agree(lambda x, w: F.conv1d(x, w).as_strided((3, 4), (5, 2)), *halves((2, 4, 9), (3, 4, 2)), tolerance=5e-3)


@pytest.mark.slow
def test_the_weights_of_neighbouring_convolutions_are_laid_out_together(agree):
    def function(x, first, second):
        return F.conv_transpose2d(F.conv2d(x, first, padding=1), second, stride=2)

    x, first, second = halves((1, 16, 5, 4), (20, 16, 3, 3), (20, 7, 2, 5))
    assert launches(agree(function, x, first / 12, second / 8, tolerance=5e-3))["transpose_kernel"] == 1


def expanded(x):
    return x[:, :, None].expand(-1, -1, 3, -1, -1).flatten(1, 2)


@pytest.mark.parametrize(
    ("attend", "kernels"),
    [
        (
            lambda q, k, v: F.scaled_dot_product_attention(q, expanded(k), v.repeat_interleave(3, 1)),
            ["attention_kernel"],
        ),
        (lambda q, k, v: (q @ expanded(k).mT).sigmoid() @ expanded(v), ["matmul_kernel"]),
        (
            lambda q, k, v: torch.einsum("bhqd,bhkd->bhqk", q, k[:, :, None].repeat(1, 1, 3, 1, 1).flatten(1, 2)),
            ["matmul_kernel"],
        ),
    ],
    ids=["fused", "products", "einsum"],
)
def test_repeated_heads_are_not_copied(agree, attend, kernels):
    profile = agree(attend, *halves((2, 6, 1, 16), (2, 2, 9, 16), (2, 2, 9, 16)), tolerance=5e-3)
    assert list(launches(profile)) == kernels


@pytest.mark.slow
def test_heads_repeated_in_the_other_order_are_not_taken_for_groups(agree):
    def attend(q, k, mask):
        tiled = k[:, None].expand(-1, 3, -1, -1, -1).flatten(1, 2)
        return [F.scaled_dot_product_attention(q, each, each, mask) for each in (tiled, expanded(k))]

    agree(attend, *halves((2, 6, 3, 16), (2, 2, 9, 16), (6, 1, 9)), tolerance=5e-3)


@pytest.mark.slow
def test_repeated_heads_are_not_copied_when_sizes_vary():
    def attend(q, k):
        return q @ expanded(k).mT

    inputs = halves((2, 9, 5, 16), (2, 3, 7, 16))
    with mtiac.pytorch.profile() as profile:
        found = torch.compile(attend, backend="mtiac", dynamic=True)(*inputs)
    torch.testing.assert_close(found, attend(*inputs), rtol=5e-3, atol=5e-3)
    assert launches(profile) == {"matmul_kernel": 1}


def test_an_embeddings_gradient_is_quick_though_tokens_repeat(agree):
    def function(gradient, indices):
        return torch.ops.aten.embedding_dense_backward(gradient, indices, 500, 3, False)

    assert agree(function, torch.randn(4, 256, 32), (torch.rand(4, 256) ** 6 * 500).long()).cycles < 25_000


@pytest.mark.parametrize(
    "dtype", ["bfloat16", "float32"]
)  # the first takes PyTorch's grouped product, the second its own
@pytest.mark.slow
def test_a_mixture_of_experts_from_transformers(agree, dtype):
    mixtral = pytest.importorskip("transformers.models.mixtral.modeling_mixtral")
    config = mixtral.MixtralConfig(hidden_size=32, intermediate_size=48, experts_implementation="grouped_mm")
    block = mixtral.MixtralSparseMoeBlock(config).to(getattr(torch, dtype)).eval().requires_grad_(False)
    for each in block.parameters():
        each.normal_(0, 0.2)
    profile = agree(
        block, torch.randn(1, 6, 32).to(getattr(torch, dtype)), tolerance=3e-2 if dtype == "bfloat16" else 2e-5
    )
    assert launches(profile)["grouped_matmul_kernel"] == 2


@pytest.mark.slow
def test_an_embeddings_gradient_is_quick_for_a_large_table(agree):
    def function(gradient, indices):
        return torch.ops.aten.embedding_dense_backward(gradient, indices, 32_000, -1, False)

    assert agree(function, torch.randn(1024, 256), torch.randint(32_000, (1024,))).cycles < 32_000  # with a cold cache


def test_many_tables_take_one_launch(agree):
    def function(tables, indices, offsets):
        return torch.cat([F.embedding_bag(indices[n], each, offsets[n]) for n, each in enumerate(tables)], 1)

    tables, offsets = [torch.randn(9 + n, 8 * n) for n in (1, 3, 2)], torch.tensor([[0, 2, 2], [0, 1, 5], [0, 6, 7]])
    profile = agree(function, tables, torch.randint(9, (3, 7)), offsets)
    assert launches(profile) == {"embedding_bags_kernel": 1}


@pytest.mark.parametrize(
    "look_up",
    [
        lambda indices, table: F.embedding_bag(indices, table, mode="sum", per_sample_weights=table[:5, :4]),
        lambda indices, table: F.embedding(indices, table).mean(1),
        lambda indices, table: F.embedding(indices[:, 0], table),
        lambda indices, table: F.embedding(indices, table).sum(1, keepdim=True),
        lambda indices, table: F.embedding_bag(indices, table, mode="max"),
    ],
    ids=["bags", "pooled", "single", "kept", "max"],
)
@pytest.mark.slow
def test_many_tables_with_bags_of_one_length_take_one_launch(agree, look_up):
    def function(tables, indices):
        return torch.stack([look_up(indices[:, n], each) for n, each in enumerate(tables)], 1)

    profile = agree(function, [torch.randn(9 + n, 16) for n in range(3)], torch.randint(9, (5, 3, 4)))
    assert launches(profile) == {"even_bags_kernel": 1}


def test_lookups_that_are_joined_otherwise_are_copied(agree):
    def function(tables, indices):
        first, second, third = (F.embedding_bag(indices, each) for each in tables)
        return torch.cat([first, third, second, first], 1)

    profile = agree(function, list(torch.randn(3, 9, 16)), torch.randint(9, (5, 4)))
    assert launches(profile) == {"even_bags_kernel": 1, "concatenate_kernel": 1}


def test_tables_that_are_indexed_take_one_launch_and_count_from_the_end(agree):
    def function(tables, indices):
        return torch.stack([each[indices[n]].sum(1) for n, each in enumerate(tables)])

    profile = agree(function, [torch.randn(9 + n, 16) for n in range(3)], torch.randint(-9, 9, (3, 5, 4)))
    assert launches(profile) == {"even_bags_kernel": 1, "concatenate_kernel": 1}


def test_a_product_of_integers_is_no_scale(agree):
    agree(lambda x, w: x @ (w * 3).float(), torch.ones(2, 32), torch.randint(-127, 127, (32, 8), dtype=torch.int8))


def test_quantising_is_one_launch_and_both_scales_go_to_the_product(agree):
    def function(x, weight, scales):
        scale = x.abs().max(-1, keepdim=True).values / 127
        return torch._int_mm((x / scale).round().to(torch.int8), weight) * (scale.float() * scales)

    x, weight = torch.randn(24, 1024).bfloat16(), torch.randint(-9, 9, (1024, 16), dtype=torch.int8)
    assert len(agree(function, x, weight, torch.rand(16)).launches) == 2


def test_a_result_is_written_in_whole_lines_so_that_none_is_read_from_dram():
    compiled, x = torch.compile(lambda x: x.T.contiguous(), backend="mtiac"), torch.ones(512, 256).half()
    with mtiac.Device() as device, mtiac.pytorch.profile() as profile:
        compiled(device.place(x, "sram"))
    assert [each["bytes"]["dram"] for each in profile.launches] == [0]


def test_sampling_follows_the_weights_and_never_repeats():
    weights = torch.tensor([1.0, 0.0, 3.0, 4.0]).repeat(2001, 1)
    weights[0, 1] = math.nan
    drawn = torch.compile(lambda x: x.multinomial(3), backend="mtiac", options={"strict": True})(weights)
    assert drawn[0].tolist() == [-1] * 3 and (drawn[1:].sort().values == torch.tensor([0, 2, 3])).all()
    torch.testing.assert_close(drawn[1:, 0].bincount() / 2000, weights[1] / 8, rtol=0, atol=0.04)


@pytest.mark.slow
def test_a_long_softmax_with_a_temperature_whose_buffers_share_an_array(agree):
    agree(lambda x, w: ((x @ w)[0] / 0.8).softmax(-1) * 1e5, *halves((1, 2), (2, 128_256)), tolerance=0.05)


def test_the_argmax_of_a_long_row_is_quick_and_finds_the_first_nan(agree):
    x = torch.randn(1, 128_256)
    x[0, [70_000, 90_000]] = math.nan
    assert agree(lambda x: x.argmax(-1), x).cycles < 15_000


@pytest.mark.slow
def test_what_is_read_off_a_sorted_row(agree):
    x = torch.randint(5, (3, 1100)).float()
    agree(lambda x: (x.min(1), x.sort(dim=1, descending=True, stable=True), x.median(1)[0], x.kthvalue(9)[0]), x)


@pytest.mark.slow
def test_int8_weights_that_are_scaled_first_are_not_copied(agree):
    x, scales, bias = halves((3, 32), (24, 1), (24,))
    weight = torch.randint(-9, 9, (24, 32), dtype=torch.int8)
    profile = agree(lambda x, w, s, b: F.linear(x, w.to(x.dtype) * s, b), x, weight, scales, bias, tolerance=3e-2)
    assert launches(profile) == {"matmul_kernel": 1}


@pytest.mark.slow
def test_a_scatter_takes_extremes_and_products_of_values_that_meet(agree):
    def function(x, index, values):
        return [x.scatter_reduce(1, index, values, kind, include_self=False) for kind in ("amax", "prod", "mean")]

    values = torch.randn(3, 40)
    values[0, 7] = math.nan
    agree(function, torch.randn(3, 6), torch.randint(5, (3, 40)), values)


@pytest.mark.slow
def test_special_functions_at_their_poles_and_ends(agree):
    def function(x):
        return x.digamma(), x.polygamma(2), torch.special.zeta(2.0, x), torch.special.legendre_polynomial_p(x[:6], 3)

    agree(function, torch.tensor([0.0, -0.0, -1.0, -2.5, 0.3, 40.0, 1e20, math.nan]))


def test_a_product_that_is_only_widened_is_stored_narrow(agree):
    profile = agree(lambda a, b: (a @ b).float().softmax(-1), *halves((8, 16), (16, 32)), tolerance=5e-3)
    assert [each["bytes"] for each in profile.launches[0]["arrays"] if each["written"]] == [8 * 32 * 2]


def test_attention_is_fused_without_a_batch_and_with_narrower_values(agree):
    inputs = halves((6, 3, 24), (2, 9, 24), (2, 9, 16), (6, 1, 9))
    profile = agree(lambda *each: F.scaled_dot_product_attention(*each, enable_gqa=True), *inputs, tolerance=5e-3)
    assert "attention_kernel" in launches(profile) and "matmul_kernel" not in launches(profile)


@pytest.mark.slow
def test_large_windows_that_overlap_and_embeddings_with_options(agree):
    def function(x, table, indices):
        means = F.avg_pool2d(x, (7, 5), 2, (3, 1), True, False), F.avg_pool3d(x[None], (2, 4, 4), 1, divisor_override=3)
        return means, F.embedding(indices, table, max_norm=2.0, sparse=True)

    agree(function, torch.randn(2, 10, 9), torch.randn(7, 5), torch.randint(6, (3, 4)))
