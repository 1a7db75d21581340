"""From LLVM IR to a RISC-V ELF that the simulator can launch."""
