"""Which lanes of each tensor can affect the kernel's results."""

import pytest

from mtiac.passes.analysis.demand import Demand

STORE = '"mtia.store"(%at, {}, {}) : (!at, !t, !mask) -> ()'.format


@pytest.fixture
def demand_in(parse):
    """A function of 8 x 8 tensors, where `rows` keeps m rows and `columns` keeps n columns, and its demand."""

    def run(body, **options):
        values = parse(f"""
            !t = tensor<8x8xf32>
            !at = tensor<8x8xi64>
            !mask = tensor<8x8xi1>
            func.func @f(%m: i64, %n: i64) {{
                %at = ub.poison : !at
                %x = ub.poison : !t
                %y = ub.poison : !t
                %z = ub.poison : !t
                %row = ub.poison : tensor<1x8xf32>
                %rows = "mtia.prefix"(%m) {{axis = 0}} : (i64) -> !mask
                %columns = "mtia.prefix"(%n) {{axis = 1}} : (i64) -> !mask
                %corner = arith.andi %rows, %columns : !mask
                {body}
                return
            }}""")
        values.m_rows, values.n_columns = (0, values.m), (1, values.n)
        return values, Demand(values.function, **options)

    return run


def test_a_stores_mask_bounds_all_that_feeds_it(demand_in):
    body = f"""%power = math.exp %x : !t
        %unused = math.log %y : !t
        {STORE("%power", "%corner")}"""
    v, demand = demand_in(body)
    assert demand[v.x] == demand[v.power] == demand[v.at] == (v.m_rows, v.n_columns)
    assert demand.is_dead(v.unused.owner)
    assert v.y not in demand
    v, demand = demand_in(body, whole=True)
    assert demand[v.x] == ()
    assert v.y not in demand


def test_two_users_leave_only_the_bounds_that_they_share(demand_in):
    v, demand = demand_in("\n".join(map(STORE, ("%x", "%x", "%y", "%y"), ("%corner", "%rows", "%rows", "%columns"))))
    assert demand[v.x] == (v.m_rows,)
    assert demand[v.y] == ()


def test_bounds_follow_a_transpose_and_a_broadcast_but_not_a_reshape(demand_in):
    v, demand = demand_in(f"""%turned = "tt.trans"(%x) {{order = array<i64: 1, 0>}} : (!t) -> !t
        %spread = "tt.broadcast"(%row) : (tensor<1x8xf32>) -> !t
        %flat = "tt.reshape"(%y) : (!t) -> tensor<64xf32>
        %square = "tt.reshape"(%flat) : (tensor<64xf32>) -> !t
        %all = math.fma %turned, %spread, %square : !t
        {STORE("%all", "%corner")}""")
    assert set(demand[v.x]) == {(1, v.m), (0, v.n)}
    assert demand[v.row] == (v.n_columns,)
    assert demand[v.y] == ()


def test_a_load_moves_what_is_both_live_and_wanted(demand_in):
    v, demand = demand_in(f"""%loaded = "mtia.load"(%at, %columns, %x) : (!at, !mask, !t) -> !t
        {STORE("%loaded", "%rows")}""")
    assert demand[v.loaded] == (v.m_rows,)
    assert set(demand.accessed(v.loaded.owner)) == {v.m_rows, v.n_columns}


def test_a_product_needs_rows_of_one_factor_and_columns_of_the_other(demand_in):
    v, demand = demand_in(f"""%product = "mtia.dot"(%x, %y, %z, %m) {{precision = "tf32"}} : (!t, !t, !t, i64) -> !t
        {STORE("%product", "%corner")}""")
    assert set(demand[v.x]) == {v.m_rows, (1, v.m)}
    assert set(demand[v.y]) == {(0, v.m), v.n_columns}
    assert set(demand[v.z]) == {v.m_rows, v.n_columns}


def test_a_fold_needs_its_count_of_each_wanted_line(demand_in):
    v, demand = demand_in(f"""
        %sums = "mtia.fold"(%x, %row, %m) {{kind = "sum", axis = 0}} : (!t, tensor<1x8xf32>, i64) -> tensor<8xf32>
        %line = "tt.expand_dims"(%sums) {{axis = 0}} : (tensor<8xf32>) -> tensor<1x8xf32>
        %spread = "tt.broadcast"(%line) : (tensor<1x8xf32>) -> !t
        {STORE("%spread", "%columns")}""")
    assert set(demand[v.x]) == {v.m_rows, v.n_columns}
    assert demand[v.row] == (v.n_columns,)


def test_a_later_iteration_can_widen_what_a_loop_carries(demand_in):
    v, demand = demand_in(f"""scf.for %i = %m to %n step %m iter_args(%kept = %x, %turning = %y) -> (!t, !t) : i64 {{
            {STORE("%kept", "%rows")}
            {STORE("%turning", "%rows")}
            %turned = "tt.trans"(%turning) {{order = array<i64: 1, 0>}} : (!t) -> !t
            scf.yield %kept, %turned : !t, !t
        }}""")
    assert demand[v.x] == (v.m_rows,)
    assert demand[v.y] == ()


def test_a_bound_does_not_reach_back_to_before_it_is_known(demand_in):
    v, demand = demand_in(f"""%early = math.exp %x : !t
        %count = arith.minsi %m, %n : i64
        %late = math.exp %early : !t
        %mask = "mtia.prefix"(%count) {{axis = 0}} : (i64) -> !mask
        {STORE("%late", "%mask")}""")
    assert demand[v.late] == ((0, v.count),)
    assert demand[v.early] == ()
