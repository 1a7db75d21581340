"""A core's control and status registers."""

from mtiac.sim.basics.words import low_bytes
from mtiac.sim.native.language import Record, Refusal, Wide, outline
from mtiac.sim.native.primitives import below, unsigned
from mtiac.sim.riscv.fpu import NEAREST_AWAY, Fpu
from mtiac.sim.riscv.instruction import Csr

ILLEGAL_VTYPE = -(2**63)
_EIGHTHS = (8, 16, 32, 64, 0, 1, 2, 4)  # of a register in a group, by the low bits of vtype


def element_bytes(vtype: int) -> int:
    return 1 << (vtype >> 3 & 7)


class Csrs(Record):
    fpu: Fpu
    vxrm: int
    vxsat: int
    vtype: int
    vl: int
    vlmax: int  # zero if there is no such vtype
    register_bytes: int

    def __init__(self, register_bytes: int) -> None:
        self.fpu, self.vtype, self.register_bytes = Fpu(), ILLEGAL_VTYPE, register_bytes

    def configure(self, vtype: int, wanted: int) -> None:
        eighths = _EIGHTHS[vtype & 7]
        if vtype >> 8 or element_bytes(vtype) > min(eighths, 8):
            self.vtype, self.vlmax = ILLEGAL_VTYPE, 0
        else:
            self.vtype, self.vlmax = vtype, self.register_bytes * eighths // 8 >> (vtype >> 3 & 7)
        self.vl = wanted if below(wanted, self.vlmax) else self.vlmax

    @outline
    def read(self, csr: int) -> int:
        match csr:
            case Csr.FFLAGS:
                return self.fpu.flags
            case Csr.FRM:
                return self.fpu.frm
            case Csr.FCSR:
                return self.fpu.frm << 5 | self.fpu.flags
            case Csr.VXSAT:
                return self.vxsat
            case Csr.VXRM:
                return self.vxrm
            case Csr.VCSR:
                return self.vxrm << 1 | self.vxsat
            case Csr.VL:
                return self.vl
            case Csr.VTYPE:
                return self.vtype
            case Csr.VLENB:
                return self.register_bytes
        return 0

    @outline
    def write(self, csr: int, value: int) -> None:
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
        if csr == Csr.VSTART and value:
            raise Refusal("vstart can only be zero: no vector instruction is ever interrupted")
        if self.fpu.frm > NEAREST_AWAY:
            raise Refusal(f"there is no rounding mode {self.fpu.frm}")

    @outline
    def scale(self, value: Wide, shift: int) -> Wide:
        """Shifts right, rounding as vxrm says: to nearest with ties up, with ties to even, down, or to odd."""
        whole = value >> shift
        rest = value - (whole << shift)
        if self.vxrm >= 2:
            return whole if self.vxrm == 2 else whole | (rest != 0)
        return whole + (2 * rest + (whole & 1 if self.vxrm else 1) > unsigned(1 << shift))

    @outline
    def saturate(self, value: Wide, size: int, is_signed: bool) -> int:
        high = unsigned(low_bytes(-1, size)) >> is_signed
        clipped = min(max(value, ~high if is_signed else 0), high)
        self.vxsat |= clipped != value
        return int(clipped)
