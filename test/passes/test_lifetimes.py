"""When buffers are alive, and how they share memory."""

import itertools
import random

from mtiac.passes.analysis.lifetimes import Lifetime, lifetimes, pack
from mtiac.target.machine import default_machine
from mtiac.target.registers import SCALAR_CORE, VECTOR_CORE


def test_a_buffer_lives_from_its_first_use_to_the_end_of_what_holds_its_last(parse):
    v = parse("""!m = memref<9xf32>
    func.func @f(%n: i64) {
        %outer = "mtia.alloc"() : () -> !m
        %later = "mtia.alloc"() : () -> !m
        %unused = "mtia.alloc"() : () -> !m
        "mtia.dma_in"(%outer, %n, %n, %n) {core = 0} : (!m, i64, i64, i64) -> ()
        scf.for %i = %n to %n step %n : i64 {
            %first = "mtia.alloc"() : () -> !m
            %second = "mtia.alloc"() : () -> !m
            "mtia.copy"(%first, %outer, %n) : (!m, !m, i64) -> ()
            "mtia.dma_in"(%second, %n, %n, %n) : (!m, i64, i64, i64) -> ()
        }
        %view = "mtia.view"(%later, %n) : (!m, i64) -> memref<2xf32, strided<[4]>>
        "mtia.dma_out"(%view, %n, %n, %n) : (memref<2xf32, strided<[4]>>, i64, i64, i64) -> ()
        return
    }""")
    found = {each.buffer: each for each in lifetimes(v.function, default_machine())}
    assert found.keys() == {v.outer, v.later, v.first, v.second}
    together = {frozenset((a, b)) for a, b in itertools.combinations(found, 2) if found[a].overlaps(found[b])}
    assert together == {frozenset((v.outer, v.first)), frozenset((v.outer, v.second))}
    assert found[v.outer].cores == (SCALAR_CORE, VECTOR_CORE)
    assert found[v.first].cores == (VECTOR_CORE,)
    assert found[v.outer].bytes == 64  # 36, in whole granules


def test_buffers_share_bytes_only_on_one_core_and_at_different_times():
    for seed in range(300):
        rng, buffers = random.Random(seed), []
        for _ in range(rng.randrange(10)):
            start, cores = rng.randrange(12), rng.choice([(SCALAR_CORE,), (VECTOR_CORE,), (VECTOR_CORE,)])
            buffers.append(Lifetime(None, 32 * rng.randrange(1, 6), start, start + rng.randrange(5), cores))
        offsets, total = pack(buffers)
        spans = {each: set(range(offsets[each], offsets[each] + each.bytes)) for each in buffers}
        assert all(span <= set(range(total)) for span in spans.values()), seed
        for a, b in itertools.combinations(buffers, 2):
            if spans[a] & spans[b]:
                assert a.cores == b.cores, seed
                assert a.stop < b.start or b.stop < a.start, seed


def test_a_chain_of_temporaries_needs_room_for_two():
    assert pack(Lifetime(None, 256, step, step + 1, (VECTOR_CORE,)) for step in range(10))[1] == 512
