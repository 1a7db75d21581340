"""What the reference's PEs do together. Each runs one program, and hears only from lower ones, which have finished."""

import math
from collections import defaultdict
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np

from .tensors import FLOATS, bits, require, stretched, tensor

AXES = {"down": 0, "right": 1}


class Meetings:
    def __init__(self, launch):
        self.launch, self.tile = launch, [launch.case.keywords.get(each) for each in ("tile_height", "tile_width")]
        # For each program, the kind of each of its meetings and what it handed on.
        self.kinds, self.handed = defaultdict(list), defaultdict(list)

    def place(self):
        require(all(self.tile) and math.prod(self.tile) == math.prod(self.launch.case.grid), "a PE is not a program")
        return divmod(self.launch.program, self.tile[1])

    def attend(self, kind, direction, hand_on):
        """Gives `hand_on` of what the PE before handed on, or of None."""
        program, axis = self.launch.program, AXES[direction]
        kinds, turn = self.kinds[program], len(self.kinds[program])
        kinds.append((kind, direction))
        require(kinds == self.kinds[0][: turn + 1], "PEs go to different meetings")
        earlier = self.handed[program - (1 if axis else self.tile[1])] if self.place()[axis] else None
        require(earlier is None or turn < len(earlier), "a PE stays away")
        before = None if earlier is None else earlier[turn]
        self.handed[program].append(hand_on(before))
        return self.handed[program][-1]

    def require_all_came(self):
        programs = range(math.prod(self.launch.case.grid))
        require(all(self.kinds[each] == self.kinds[0] for each in programs), "a PE stays away")

    def re_reduce(self, x, direction):
        require(bits(x.dtype) <= 32, "the reduction network has 32 bits")
        x = x.to("float32" if x.dtype in FLOATS else "int32" if x.dtype[0] == "i" and x.dtype != "int1" else "uint32")
        return self.attend((x.dtype, x.shape), direction, lambda before: x if before is None else before + x)

    def is_last(self, direction):
        return self.place()[AXES[direction]] == self.tile[AXES[direction]] - 1

    def broadcast(self, pointer, mask=True, direction=None):
        lanes = np.stack([each.certain() for each in stretched(pointer, tensor(mask))])

        def hand_on(before):
            require(before is None or np.array_equal(before, lanes), "PEs name different blocks")
            return lanes

        self.attend(pointer.dtype, direction, hand_on)

    def barrier(self):
        self.attend("barrier", "down", lambda before: None)

    def barriers_passed(self):
        return self.kinds[self.launch.program].count(("barrier", "down"))

    def namespace(self):
        return SimpleNamespace(
            get_pe_id=lambda axis: tensor(self.place()[axis]),
            get_pe_grid_size=lambda axis: tensor(self.place() and self.tile[axis]),
            re_reduce=self.re_reduce,
            on_core=nullcontext,
        )
