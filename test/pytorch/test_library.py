"""Products, attention and embedding bags go to the kernel library, and activations are fused into it."""

import math

import pytest

torch = pytest.importorskip("torch")
F = torch.nn.functional


def launched(profile):
    return {kernel.name: kernel.operators for kernel in profile.kernels}


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def test_products_of_every_rank(agree):
    def function(a, b, bias):
        return torch.baddbmm(bias, a, b, beta=0.5, alpha=2), a @ b[0], a[0] @ b[0, :, 0]

    assert "matmul_kernel" in launched(agree(function, torch.randn(3, 5, 17), torch.randn(3, 17, 6), torch.randn(6)))


@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_products_in_types_that_the_dpe_lacks(agree, dtype):
    a, b = ((torch.randn(shape) * 1e6).to(getattr(torch, dtype)) for shape in ((5, 9), (9, 4)))
    agree(lambda a, b: a @ b, a, b, tolerance=1e-14)


@pytest.mark.slow
def test_causal_attention_with_shared_heads_and_its_gradients(agree):
    def function(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

    assert "attention_kernel" in launched(agree(function, *leaves((2, 4, 9, 16), (2, 2, 12, 16), (2, 2, 12, 16))))


@pytest.mark.slow
def test_attention_with_a_query_that_sees_no_key(agree):
    (k, v), mask = torch.randn(2, 2, 2, 9, 8), torch.rand(2, 1, 9, 9) < 0.7
    mask[0, 0, 3] = False
    agree(lambda *each: F.scaled_dot_product_attention(*each, scale=0.3), *leaves((2, 2, 9, 8)), k, v, mask)


@pytest.mark.parametrize(
    "keywords",
    [{"mode": "sum"}, {"mode": "mean", "padding_idx": 2}, {"mode": "mean", "include_last_offset": True}],
    ids=str,
)
@pytest.mark.slow
def test_embedding_bags_and_their_gradients(agree, keywords):
    def function(table, indices, offsets, weights=None):
        return F.embedding_bag(indices, table, offsets, per_sample_weights=weights, **keywords)

    indices, offsets = torch.tensor([1, 2, 4, 1, 2, 0, 5]), torch.tensor([0, 3, 3, 4, 5, 7])
    weights = leaves(7) if keywords["mode"] == "sum" else []
    kernel = "embedding_bags_kernel" if "padding_idx" in keywords else "embedding_bag_kernel"  # it counts them too
    assert kernel in launched(agree(function, *leaves((6, 10)), indices, offsets, *weights))


@pytest.mark.parametrize("activation", [F.relu, F.gelu, F.hardtanh, F.softplus])
def test_an_activation_is_fused_into_the_product_before_it(agree, activation):
    x = torch.randn(2, 5, 16)
    x[0, 0, 0] = math.nan
    profile = agree(lambda *each: activation(F.linear(*each)), x, torch.randn(8, 16), torch.randn(8))
    assert launched(profile) == {"matmul_kernel": ("aten.addmm", f"aten.{activation.__name__}")}


def test_an_activation_is_fused_into_the_layer_norm_before_it(agree):
    profile = agree(lambda x, w: F.layer_norm(x, (40,), w).sigmoid(), torch.randn(3, 5, 40), torch.randn(40))
    assert launched(profile) == {"norm_kernel": ("aten.native_layer_norm", "aten.sigmoid")}


def test_a_product_that_is_also_used_bare_is_not_fused(agree):
    profile = agree(lambda a: (product := a @ a, product.relu()), torch.randn(8, 8))
    assert launched(profile)["matmul_kernel"] == ("aten.mm",)


def test_templates_can_be_turned_off(agree):
    assert len(agree(lambda a: (a @ a).relu(), torch.randn(8, 8), templates=False).kernels) == 2


@pytest.mark.slow
def test_flex_attention_becomes_products(agree):
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    mask, slopes = create_block_mask(lambda b, h, i, j: i >= j, 1, 1, 9, 9, "cpu"), torch.tensor([0.5, 0.25])

    def function(q, k, v):
        return flex_attention(q, k, v, lambda score, b, h, i, j: score + (j - i) * slopes[h], mask)

    with pytest.warns(UserWarning, match="without torch.compile"):
        assert "matmul_kernel" in launched(agree(function, *(torch.randn(1, 2, 9, 16) for _ in range(3))))


@pytest.mark.slow
def test_pytorchs_own_transformer_layer_is_not_left_to_its_fast_path(agree):
    with torch.no_grad():
        agree(torch.nn.TransformerEncoderLayer(16, 2, 16, batch_first=True).eval(), torch.randn(2, 5, 16))
    assert torch.backends.mha.get_fastpath_enabled()
