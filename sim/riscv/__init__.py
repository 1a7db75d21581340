"""The RISC-V cores. `port` says how the rest of the simulator drives one.

An instruction is a row of `scalar_table` or `vector_table`. At the build, `decoding` and `effects` turn the rows into
code in the subset, which `core` and `vector_unit` run.
"""
