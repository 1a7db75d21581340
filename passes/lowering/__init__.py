"""The passes from each core's commands to register writes, vector loops and `llvm`."""
