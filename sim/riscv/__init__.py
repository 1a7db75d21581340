"""The RISC-V cores. `port` says how the rest of the simulator drives one."""
