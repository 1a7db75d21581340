"""The passes, in order. Plain strings are upstream MLIR's."""

from dataclasses import replace

from mtiac.dialects import mtia
from mtiac.ir.mlir import ir
from mtiac.passes.analysis.lifetimes import FIRST_FREE_BYTE
from mtiac.passes.base import Step, known_passes, step_name
from mtiac.passes.buffers.accumulate_in_re import AccumulateInRe
from mtiac.passes.buffers.allocate_buffers import AllocateBuffers
from mtiac.passes.buffers.cache_loads import CacheLoads
from mtiac.passes.buffers.cache_tiles import CacheTiles
from mtiac.passes.buffers.copy_indices import CopyIndices
from mtiac.passes.buffers.fuse_lanes import FuseLanes
from mtiac.passes.buffers.lock_updates import LockUpdates
from mtiac.passes.buffers.order_accesses import OrderAccesses
from mtiac.passes.buffers.prefetch_ahead import PrefetchAhead
from mtiac.passes.buffers.prefetch_loads import PrefetchLoads
from mtiac.passes.buffers.privatize_atomics import PrivatizeAtomics
from mtiac.passes.buffers.remember_scalars import RememberScalars
from mtiac.passes.buffers.remove_dead_buffers import RemoveDeadBuffers
from mtiac.passes.buffers.reuse_buffers import ReuseBuffers
from mtiac.passes.buffers.schedule_dma import ScheduleDma
from mtiac.passes.buffers.spill_buffers import SpillBuffers
from mtiac.passes.buffers.split_cores import SplitCores
from mtiac.passes.buffers.steal_programs import StealPrograms
from mtiac.passes.buffers.strip_chains import StripChains
from mtiac.passes.buffers.tile_commands import TileCommands
from mtiac.passes.convert.tt_to_mtia import ConvertTtToMtia
from mtiac.passes.lowering.align_dma import AlignDma
from mtiac.passes.lowering.check_lowered import CheckLowered
from mtiac.passes.lowering.convert_mtia_to_llvm import ConvertMtiaToLlvm
from mtiac.passes.lowering.encode_commands import EncodeCommands
from mtiac.passes.lowering.hoist_registers import HoistRegisters
from mtiac.passes.lowering.legalize_arithmetic import LegalizeArithmetic
from mtiac.passes.lowering.step_registers import StepRegisters
from mtiac.passes.lowering.synchronize_cores import SynchronizeCores
from mtiac.passes.lowering.vectorize_lanes import VectorizeLanes
from mtiac.passes.options import Options
from mtiac.passes.tensors.batch_loads import BatchLoads
from mtiac.passes.tensors.bound_gathers import BoundGathers
from mtiac.passes.tensors.bound_loads import BoundLoads
from mtiac.passes.tensors.bound_masks import BoundMasks
from mtiac.passes.tensors.bound_reductions import BoundReductions
from mtiac.passes.tensors.carry_offsets import CarryOffsets
from mtiac.passes.tensors.carry_scalars import CarryScalars
from mtiac.passes.tensors.check_masked_loads import CheckMaskedLoads
from mtiac.passes.tensors.count_by_products import CountByProducts
from mtiac.passes.tensors.fuse_arithmetic import FuseArithmetic
from mtiac.passes.tensors.hoist_indices import HoistIndices
from mtiac.passes.tensors.hoist_loads import HoistLoads
from mtiac.passes.tensors.look_up_tables import LookUpTables
from mtiac.passes.tensors.loop_over_programs import LoopOverPrograms
from mtiac.passes.tensors.lower_pointers import LowerPointers
from mtiac.passes.tensors.merge_branch_loads import MergeBranchLoads
from mtiac.passes.tensors.merge_programs import MergePrograms
from mtiac.passes.tensors.merge_turns import MergeTurns
from mtiac.passes.tensors.merge_windows import MergeWindows
from mtiac.passes.tensors.narrow_integers import NarrowIntegers
from mtiac.passes.tensors.narrow_selects import NarrowSelects
from mtiac.passes.tensors.pair_accesses import PairAccesses
from mtiac.passes.tensors.permute_loads import PermuteLoads
from mtiac.passes.tensors.pick_lanes import PickLanes
from mtiac.passes.tensors.plan_atomics import PlanAtomics
from mtiac.passes.tensors.round_on_se import RoundOnSe
from mtiac.passes.tensors.simplify_tensors import SimplifyTensors
from mtiac.passes.tensors.split_dots import SplitDots
from mtiac.passes.tensors.stream_blocks import StreamBlocks
from mtiac.passes.tensors.unpack_fields import UnpackFields
from mtiac.target.errors import MtiacError
from mtiac.target.machine import Machine
from mtiac.target.metadata import Metadata

CLEAN = ("canonicalize", "cse")
HOIST = "loop-invariant-code-motion"


def to_mtia(options: Options, machine: Machine) -> list[Step]:
    """From the frontend's `tt` to one function of commands for each core."""
    if machine.local.bytes < FIRST_FREE_BYTE:
        raise MtiacError(
            f"the machine's local.bytes is {machine.local.bytes:,}, and the cores' stacks alone take "
            f"{FIRST_FREE_BYTE:,}; raise it (it counts bytes, not kilobytes)"
        )
    deals_freely = options.pid_mapping == "auto"
    prefetches = options.pipeline and options.prefetch and bool(machine.fabric.prefetch)
    return _for_machine(
        machine,
        options.check and "cse",
        options.check and CheckMaskedLoads(),
        # Expose the structure of addresses and masks.
        "canonicalize",
        LowerPointers(),
        SimplifyTensors(),
        CarryOffsets(),
        *CLEAN,
        options.merge_turns and MergeTurns(),
        options.merge_pieces and MergeBranchLoads(),
        options.pair_accesses and PairAccesses(),
        options.permute_loads and PermuteLoads(),
        options.batch_loads and BatchLoads(),
        SimplifyTensors(),
        options.stream_blocks and StreamBlocks(),
        options.pick_lanes and PickLanes(),
        options.merge_windows and MergeWindows(),
        BoundMasks(),
        options.unpack_fields and UnpackFields(),
        options.effective_shapes and options.bound_gathers and BoundGathers(),
        *CLEAN,
        options.narrow_selects and NarrowSelects(),
        options.merge_programs and deals_freely and MergePrograms(options.merge_width),
        *CLEAN,
        # Shape the arithmetic for the units.
        options.look_up_tables and LookUpTables(),
        options.count_by_products and CountByProducts(),
        options.narrow_integers and NarrowIntegers(),
        *CLEAN,
        options.fuse_arithmetic and FuseArithmetic(),
        options.round_on_se and RoundOnSe(options.test_for_bytes),
        BoundReductions(options.effective_shapes and options.bound_carried),
        options.resident_scalars and CarryScalars(),
        SplitDots(),
        SimplifyTensors(),
        options.block_atomics and PlanAtomics(),
        # One program becomes all of a PE's programs.
        LoopOverPrograms(options.pid_mapping),
        *CLEAN,
        HOIST,
        options.hoist_indices and HoistIndices(),
        options.hoist_loads and HoistLoads(),
        HOIST,
        options.effective_shapes and BoundLoads(),
        # Tensors become buffers, and operations commands.
        ConvertTtToMtia(
            options.effective_shapes,
            options.resident_scalars,
            options.merge_pieces,
            options.share_with_se,
            options.walk_windows,
        ),
        *CLEAN,
        options.fuse_loops and FuseLanes(),
        RemoveDeadBuffers(),
        *CLEAN,
        # Decide what overlaps, and where everything lives.
        OrderAccesses(synchronous=not options.pipeline, compare_ranges=options.compare_ranges),
        options.pipeline and options.use_dual_core and options.copy_indices and CopyIndices(),
        options.pipeline and options.use_dual_core and ScheduleDma(),
        options.private_atomics and PrivatizeAtomics(),
        options.block_atomics and LockUpdates(),
        options.reuse_buffers and ReuseBuffers(),
        options.strip_chains and StripChains(),
        "canonicalize",
        options.cache_loads and CacheLoads(),
        options.cache_tiles and CacheTiles(),
        SpillBuffers(),
        options.accumulate_in_re and AccumulateInRe(),
        AllocateBuffers(options.cb_multiplier if options.pipeline else 1),
        TileCommands(),
        prefetches and PrefetchLoads(),
        prefetches and PrefetchAhead(options.prefetch_ahead),
        SplitCores(),
        options.steal_programs and deals_freely and StealPrograms(),
        *CLEAN,
        options.remember_scalars and RememberScalars(),
    )


def to_registers(options: Options, machine: Machine) -> list[Step]:
    """From commands to register writes and vector loops, from which C or `llvm` is written."""
    return _for_machine(
        machine,
        AlignDma(),
        SynchronizeCores(),
        EncodeCommands(options.indexed_dma and bool(machine.fabric.indexed_dma)),
        LegalizeArithmetic(),
        *CLEAN,
        VectorizeLanes(options.flatten_lanes, options.sparse_stores),
        *CLEAN,
        HOIST,
        options.hoist_registers and HoistRegisters(),
        options.step_registers and bool(machine.commands.auto_increment) and StepRegisters(),
    )


def to_llvm(options: Options, machine: Machine) -> list[Step]:
    """All the way from what `to_mtia` leaves."""
    return _for_machine(
        machine,
        *to_registers(options, machine),
        ConvertMtiaToLlvm(),
        "convert-scf-to-cf",
        "convert-ub-to-llvm",
        "convert-to-llvm",
        "reconcile-unrealized-casts",
        CheckLowered(),
        "ensure-debug-info-scope-on-llvm-func",
    )


def metadata_of(module: ir.Module) -> Metadata:
    """What a launch needs, from a module that has been through `to_llvm`."""
    return Metadata.from_json(mtia.METADATA.of(module.operation))


def _for_machine(machine: Machine, *steps: Step | bool) -> list[Step]:
    """A step that is switched off stands as False."""
    listed = [each for each in steps if not isinstance(each, bool)]
    for name, kind in known_passes().items():
        names = [step_name(each) for each in listed if kind.follows]
        if kind.follows in names and name not in names:
            listed.insert(names.index(kind.follows) + 1, kind())
    return [each if isinstance(each, str) else replace(each, machine=machine) for each in listed]
