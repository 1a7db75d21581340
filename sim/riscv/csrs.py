"""A core's control and status registers, and the one integer that holds both vtype and vl."""

from collections.abc import Callable

from mtiac.sim.riscv.fpu import NEAREST_AWAY, Fpu
from mtiac.sim.riscv.instruction import Csr
from mtiac.sim.riscv.port import Fault

# A vector configuration is `vtype << VL_BITS | vl`, so that one look-up specialises an instruction on both.
VL_BITS = 20
VL_MASK = (1 << VL_BITS) - 1
ILLEGAL_VTYPE = -(2**63)
UNCONFIGURED = ILLEGAL_VTYPE << VL_BITS


def element_bytes(vtype: int) -> int:
    return 1 << (vtype >> 3 & 7)


def max_length(vtype: int, register_bytes: int) -> int:
    """VLMAX, or zero if there is no such vtype."""
    eighths = (8, 16, 32, 64, 0, 1, 2, 4)[vtype & 7]
    if vtype >> 8 or element_bytes(vtype) > min(eighths, 8):
        return 0
    return register_bytes * eighths // 8 // element_bytes(vtype)


def configure(vtype: int, wanted: int, register_bytes: int) -> int:
    if not (most := max_length(vtype, register_bytes)):
        return UNCONFIGURED
    return vtype << VL_BITS | (wanted if 0 <= wanted < most else most)


class Csrs:
    def __init__(self, register_bytes: int, keeps_flags: bool) -> None:
        self.fpu = Fpu(keeps_flags)
        self.vxrm = self.vxsat = 0
        self.register_bytes = register_bytes

    def read(self, csr: int, config: int) -> int:
        return _READERS[csr](self, config)

    def write(self, csr: int, value: int, pc: int) -> None:
        match csr:
            case Csr.FRM:
                self.fpu.frm = value & 7
            case Csr.FFLAGS:
                self.fpu.flags = value & 31
            case Csr.FCSR:
                self.fpu.frm, self.fpu.flags = value >> 5 & 7, value & 31
            case Csr.VXRM:
                self.vxrm = value & 3
            case Csr.VXSAT:
                self.vxsat = value & 1
            case Csr.VCSR:
                self.vxrm, self.vxsat = value >> 1 & 3, value & 1
            case Csr.VSTART if value:
                raise Fault("vstart can only be zero: no vector instruction is ever interrupted", pc)
        if self.fpu.frm > NEAREST_AWAY:
            raise Fault(f"there is no rounding mode {self.fpu.frm}", pc)


_READERS: dict[int, Callable[[Csrs, int], int]] = {
    Csr.FFLAGS: lambda csrs, _: csrs.fpu.flags,
    Csr.FRM: lambda csrs, _: csrs.fpu.frm,
    Csr.FCSR: lambda csrs, _: csrs.fpu.frm << 5 | csrs.fpu.flags,
    Csr.VSTART: lambda *_: 0,
    Csr.VXSAT: lambda csrs, _: csrs.vxsat,
    Csr.VXRM: lambda csrs, _: csrs.vxrm,
    Csr.VCSR: lambda csrs, _: csrs.vxrm << 1 | csrs.vxsat,
    Csr.VL: lambda _, config: config & VL_MASK,
    Csr.VTYPE: lambda _, config: config >> VL_BITS,
    Csr.VLENB: lambda csrs, _: csrs.register_bytes,
}
