"""Random numbers. PyTorch draws them on the CPU; kernels that draw their own take CUDA's seed and offset."""

from typing import Any, Self

import torch
from torch import Generator as _CpuGenerator

from mtiac.standin.cuda.device import DEVICE, answer, is_cuda

_PAIR_BYTES = 16
_STEP = 4  # CUDA's offsets are multiples of it


class CudaGenerator(_CpuGenerator):
    """Its state is a seed and an offset. `advance` makes the CPU's engine follow from those."""

    device = DEVICE
    _seed, _offset = torch.default_generator.initial_seed(), 0

    def advance(self) -> None:
        """Comes before each of PyTorch's draws."""
        super().manual_seed(hash((self._seed, self._offset)))
        self._offset += _STEP

    def manual_seed(self, seed: int) -> Self:
        self._seed, self._offset = int(seed) % 2**64, 0
        return self

    def seed(self) -> int:
        return self.manual_seed(super().seed())._seed

    def initial_seed(self) -> int:
        return self._seed

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> Self:
        self._offset = offset
        return self

    def get_state(self) -> Any:
        return torch.tensor([self._seed, self._offset], dtype=torch.uint64, device="cpu").view(torch.uint8)

    def set_state(self, new_state: Any) -> Self:
        self._seed, self._offset = new_state.clone().view(torch.uint64).tolist()
        return self

    def clone_state(self) -> "CudaGenerator":
        return CudaGenerator().set_state(self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return CudaGenerator, (), (self._seed, self._offset)

    def __setstate__(self, state: Any) -> None:
        self._seed, self._offset = state


class _AnyGenerator(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, _CpuGenerator)


class Generator(metaclass=_AnyGenerator):
    def __new__(cls, device: Any = "cpu") -> Any:
        return CudaGenerator() if is_cuda(device) else _CpuGenerator(device)


# A draw that names no generator uses the CPU's, so seeding this one seeds that too, and their states go together.
_default = CudaGenerator()


def manual_seed(seed: int) -> None:
    _default.manual_seed(seed)
    torch.default_generator.manual_seed(int(seed))


def get_rng_state(device: Any = None) -> Any:
    return torch.cat([_default.get_state(), torch.get_rng_state()])


def set_rng_state(new_state: Any, device: Any = None) -> None:
    _default.set_state(new_state[:_PAIR_BYTES])
    if len(new_state) > _PAIR_BYTES:
        torch.set_rng_state(new_state[_PAIR_BYTES:].clone())


def install() -> None:
    torch.Generator = Generator
    answer(
        **dict.fromkeys(("manual_seed", "manual_seed_all"), manual_seed),
        **dict.fromkeys(("seed", "seed_all"), lambda: manual_seed(_default.seed())),
        default_generators=(_default,),
        initial_seed=_default.initial_seed,
        get_rng_state=get_rng_state,
        set_rng_state=set_rng_state,
    )
