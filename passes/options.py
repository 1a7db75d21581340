"""Compiler options, set by `-O KEY=VALUE` or by a launch keyword of the same name."""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any

from mtiac.target.errors import MtiacError, did_you_mean

PID_MAPPINGS = ("auto", "linear", "round_robin", "zigzag")
OWN_MAPPING = "custom"  # what the IR calls one that the author wrote


def _option(default: Any, doc: str, choices: tuple[str, ...] = ()) -> Any:
    return field(default=default, metadata={"doc": doc, "choices": choices})


@dataclass(frozen=True)
class Options:
    pid_mapping: str = _option("auto", "How programs are dealt to PEs.", PID_MAPPINGS)
    pipeline: bool = _option(True, "Let DMA run ahead of compute, across loop iterations and programs.")
    use_dual_core: bool = _option(True, "Issue the first stage of the pipeline from the scalar core.")
    cb_multiplier: int = _option(0, "Slots in each circular buffer, memory permitting; 0 lets the compiler choose.")
    effective_shapes: bool = _option(True, "Work only on the lanes that masks leave alive.")
    bound_carried: bool = _option(True, "Keep a loop's running sums only in the lanes that its one turn reaches.")
    pick_lanes: bool = _option(True, "Read or write the one slice that a select by `index == scalar` picks.")
    narrow_selects: bool = _option(True, "Skip a select on the blocks where its mask of indices keeps every lane.")
    merge_programs: bool = _option(True, "Run small neighbouring programs as one.")
    merge_width: int = _option(0, "How many to merge, even on a small grid; 0 lets the compiler choose.")
    merge_turns: bool = _option(True, "Make blocks of a loop over single elements whose turns are independent.")
    steal_programs: bool = _option(True, "Let idle PEs take others' programs, where data decides their lengths.")
    stream_blocks: bool = _option(True, "Take a block too long for local memory in parts, rather than spill it.")
    hoist_loads: bool = _option(True, "Load once what all of a PE's programs share.")
    hoist_indices: bool = _option(True, "Make once the masks that a loop's branches make alike each time.")
    cache_tiles: bool = _option(True, "Keep in local memory the tiles that a PE's later programs may load again.")
    cache_loads: bool = _option(True, "Keep in local memory the rows that a PE is likely to load again.")
    fuse_arithmetic: bool = _option(True, "Fuse an addition into the product or matrix product before it.")
    narrow_integers: bool = _option(True, "Compute on small integers as floats on the SE, or in narrow lanes.")
    unpack_fields: bool = _option(True, "Unpack quantised weights from their words in lanes of one byte.")
    look_up_tables: bool = _option(True, "Look up small tables by selects on the SE, and larger ones in local memory.")
    count_by_products: bool = _option(True, "Count histograms on the DPE.")
    round_on_se: bool = _option(True, "Round floats, and convert them to bytes, on the SE.")
    test_for_bytes: bool = _option(True, "Convert a block to bytes in one step, if a test finds that all of it fits.")
    share_with_se: bool = _option(True, "Let the SE and the MLU select, cut short and lay out the vector core's data.")
    flatten_lanes: bool = _option(True, "Let the vector core run through the rows of a block as through one.")
    sparse_stores: bool = _option(True, "Scatter lane by lane where a mask leaves few lanes alive.")
    fuse_loops: bool = _option(True, "Merge neighbouring loops of the vector core.")
    reuse_buffers: bool = _option(True, "Compute in place, in the buffer of an operand that is no longer needed.")
    strip_chains: bool = _option(True, "Run chains of SE commands on large blocks strip by strip.")
    batch_loads: bool = _option(True, "Fetch a loop's scalars, indices and short gathered rows for many turns at once.")
    permute_loads: bool = _option(True, "Load once and in order what a constant pattern repeats or shuffles.")
    bound_gathers: bool = _option(True, "Stop a matrix product at the last gathered row that is stored.")
    remember_scalars: bool = _option(True, "Do not wait again for a scalar that the same load fetched last time.")
    pair_accesses: bool = _option(True, "Load or store the even and the odd elements of a row together.")
    copy_indices: bool = _option(True, "Load indices once for each core, where both need them at the same time.")
    merge_pieces: bool = _option(True, "Move a page of rows, or all the periods of a div and mod, by one DMA.")
    merge_windows: bool = _option(True, "Load once the overlapping blocks that the taps of a convolution take.")
    walk_windows: bool = _option(True, "Count the rows of a flat index instead of dividing, and trim them to a mask.")
    accumulate_in_re: bool = _option(True, "Keep sums of matrix products in the RE's banks, and skip their zero fill.")
    resident_scalars: bool = _option(True, "Leave scalars that the SE makes or uses in local memory, so no core waits.")
    compare_ranges: bool = _option(True, "Let a load pass earlier stores to its array, if their addresses lie apart.")
    prefetch: bool = _option(True, "Prefetch from DRAM for loads that cannot run ahead.")
    prefetch_ahead: int = _option(0, "Also prefetch what a loop will load so many turns later, for arrays in DRAM.")
    indexed_dma: bool = _option(True, "Let the DMA unit compute the address of a single row from its index.")
    step_registers: bool = _option(True, "Let the Command Processor advance offsets that move evenly through a loop.")
    hoist_registers: bool = _option(True, "Write a command register only when its value changes.")
    block_atomics: bool = _option(True, "Do a block of atomics by DMA and the SE, under locks.")
    private_atomics: bool = _option(True, "Let each PE update its own copy of a small array, and merge the copies.")
    check: bool = _option(False, "Stop where a masked-off lane of a load without `other` is used; --check sets it.")

    @staticmethod
    def parse(settings: Mapping[str, object]) -> "Options":
        known = {option.name: option for option in fields(Options)}
        for name in settings.keys() - known.keys():
            advice = did_you_mean(name, known) or f"the options are {', '.join(known)}"
            raise MtiacError(f"there is no compiler option {name}; {advice}")
        return Options(**{name: parse_setting(known[name], value) for name, value in settings.items()})


OPTION_NAMES = tuple(option.name for option in fields(Options))


def parse_setting(option: Field[Any], value: object) -> Any:
    """The value of a dataclass field of type bool, int or str, from a user's text or value."""
    text = str(value).strip()
    choices = option.metadata.get("choices")
    if option.type is bool:
        if text.lower() in ("0", "1", "false", "true"):
            return text.lower() in ("1", "true")
        expected = "0 or 1"
    elif option.type is int:
        if text.isascii() and text.isdigit() and len(text) < 100:
            return int(text)
        expected = "a whole number, 0 or more"
    elif not choices or text in choices:
        return text
    else:
        expected = "one of " + ", ".join(choices)
    raise MtiacError(f"{option.name} must be {expected}, not {value!r}")
