"""What Inductor generates gives eager PyTorch's results, with no fallback."""

import math

import pytest

import mtiac.pytorch

torch = pytest.importorskip("torch")
F = torch.nn.functional


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float16", 4e-3), ("bfloat16", 3e-2)])
@pytest.mark.slow
def test_a_layer_and_its_gradients_in_each_type(agree, dtype, tolerance):
    x, weight = (torch.randn(shape, dtype=getattr(torch, dtype), requires_grad=True) for shape in ((9, 20), (7, 20)))
    agree(lambda x, weight: F.linear(x, weight * 0.25).softmax(-1), x, weight, tolerance=tolerance)


def test_pointwise_reduction_and_scan_kernels(agree):
    profile = agree(lambda x, y, z: (x.exp() + 1, y.sum(0), z.cumsum(1)), *(torch.randn(5, n) for n in (3, 300, 70)))
    assert sorted(kernel.operators for kernel in profile.kernels) == [
        ("aten.cumsum",),
        ("aten.exp", "aten.add"),
        ("aten.sum",),
    ]


def test_a_reduction_over_three_axes_that_do_not_merge(agree):
    agree(lambda x: x[:, ::2, :5, :3].sum((1, 2, 3)), torch.randn(4, 6, 7, 5))


def test_a_scan_longer_than_local_memory(agree):
    agree(lambda x: x.cumsum(0), torch.randint(9, (70_000,), dtype=torch.int32))


@pytest.mark.parametrize("length", [12, 70_000])
def test_extremes_keep_nans_and_infinities(agree, length):
    x = torch.randn(4, length)
    x[0, 3], x[1], x[2, -1] = math.nan, -math.inf, math.inf
    agree(lambda x: (x.amax(1), x.amin(1), x.softmax(1)), x)


@pytest.mark.slow
def test_changing_shapes_share_one_graph():
    def function(x, weight):
        return F.layer_norm(x @ weight, (24,)).sum(0) / x.shape[0]

    compiled, weight = torch.compile(function, backend="mtiac", dynamic=True), torch.randn(10, 24)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows in (5, 64, 1500):
            x = torch.randn(rows, 10)
            torch.testing.assert_close(compiled(x, weight), function(x, weight))


def test_a_row_that_grows_past_its_block():
    compiled = torch.compile(lambda x: x.log_softmax(-1), backend="mtiac", options={"strict": True})
    for length in (8, 20, 3000):
        x = torch.randn(3, length)
        torch.testing.assert_close(compiled(x), x.log_softmax(-1))


def test_views_and_non_contiguous_inputs(agree):
    def function(x, y, z):
        return x.permute(2, 0, 1).reshape(7, -1)[1:, ::2].flip(0) + 1, (y + z) @ y.t()

    agree(function, torch.randn(4, 6, 7), torch.randn(20, 31)[3::2, 1::3], torch.randn(9, 1).expand(9, 10))


def test_updates_in_place(agree):
    def function(x, y, rows):
        x[:, 1:].mul_(2)
        y.t().add_(x.t())
        x.index_add_(0, rows, y[:3])
        return y.relu_()

    agree(function, torch.randn(6, 5), torch.randn(5, 6).t(), torch.tensor([4, 0, 4]))


def test_inputs_that_overlap(agree):
    base = torch.randn(40)
    agree(lambda a, b: a.add_(1).sum() + b.sum(), base[:30], base[10:])


def test_no_kernel_updates_what_its_other_programs_read(agree):
    def function(turned, shifted, shuffled, summed, rows):
        turned[rows] = turned + 1
        turned -= turned.t().clone()
        shifted[1:] = shifted[:-1].clone()
        shuffled[rows] = shuffled.clone()
        summed.index_add_(0, rows, summed.clone())
        return rows

    profile = agree(function, *(torch.randn(48, 48) for _ in range(4)), torch.randperm(48), check=True)
    assert sum(each.launches for each in profile.kernels if each.name == "snapshot_kernel") == 3


def test_an_update_in_the_order_of_its_reads_is_one_kernel(agree):
    assert len(agree(lambda x: x.mul_(2).sub_(x.amax(1, keepdim=True)), torch.randn(64, 40), check=True).kernels) == 1


def test_inputs_that_come_to_overlap():
    def function(a, b):
        a.copy_(b.flip(0) + 1)

    compiled, base = torch.compile(function, backend="mtiac", options={"check": True}), torch.randn(5000)
    compiled(torch.randn(4096), torch.randn(4096))
    compiled((actual := base.clone())[:4096], actual[5:4101])
    function(base[:4096], base[5:4101])
    assert torch.equal(actual, base)


def test_inputs_at_odd_addresses_are_read_and_updated():
    x = torch.frombuffer(bytearray(41), dtype=torch.float32, offset=1).copy_(torch.arange(10))
    assert x.data_ptr() % 4
    total = torch.compile(lambda x: x.mul_(2).sum(), backend="mtiac")(x)
    assert (total.item(), x.tolist()) == (90, list(range(0, 20, 2)))


def test_empty_tensors_and_scalars(agree):
    agree(lambda x, y: (x + y, x.sum(0), x.t() @ x, y * 2), torch.randn(0, 3), torch.tensor(1.5))


def test_branches_and_loops_in_a_graph(agree):
    def function(x):
        x = torch.cond(x.sum() > 0, lambda x: (x @ x).sin(), lambda x: x.cos(), [x])
        return torch.while_loop(lambda n, x: n < 3, lambda n, x: (n + 1, x * 2), (torch.tensor(0), x))

    profile = agree(function, torch.rand(4, 4))
    assert sum(kernel.launches for kernel in profile.kernels if "aten.mul" in kernel.operators) == 3
    assert "matmul_kernel" in [kernel.name for kernel in profile.kernels]


def test_sizes_that_depend_on_data(agree):
    with torch._dynamo.config.patch(capture_scalar_outputs=True):
        agree(lambda x, n: x[: n.item()].exp().sum() + torch.arange(n.item()), torch.randn(30), torch.tensor(7))


def test_dropout_follows_the_seed_and_its_gradient_has_the_same_mask():
    compiled = torch.compile(lambda x: F.dropout(x, 0.25), backend="mtiac", options={"strict": True})
    x = torch.ones(2000, requires_grad=True)
    first, second = compiled(x), compiled(x)
    torch.manual_seed(0)
    assert torch.equal(compiled(x), first) and not torch.equal(first, second)
    assert 0.21 < (first == 0).float().mean() < 0.29
    torch.testing.assert_close(torch.autograd.grad(first.sum(), x)[0], first)


def test_an_index_out_of_range_stops_the_model():
    with pytest.raises(mtiac.MtiacError, match="index out of bounds"):
        torch.compile(lambda x, rows: x[rows], backend="mtiac")(torch.randn(4, 3), torch.tensor([1, 4]))


def test_fusion_stops_at_the_circular_buffers(agree, use_settings):
    def launches():
        torch.compiler.reset()
        return len(agree(lambda *each: sum(each), *(torch.randn(100) for _ in range(10))).kernels)

    assert launches() == 1
    use_settings(machine="[local]\ncircular_buffers = 8\n")
    assert launches() > 1


def test_launch_keywords_reach_every_kernel(agree):
    def cycles(**options):
        profile = agree(lambda x: x.sin().t() @ x, torch.randn(1024, 32), tolerance=1e-3, **options)
        return {kernel.name: kernel.cycles for kernel in profile.kernels}

    whole, tile = cycles(), cycles(tile_width=1, tile_height=1)
    assert len(whole) == 2 and all(tile[name] > whole[name] for name in whole)
