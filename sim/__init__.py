"""An event-driven simulator of the machine that `docs/machine.md` describes. Start at `launch.simulate`.

Most of it is in a typed subset of Python, which `native` compiles and `docs/engine.md` describes. Each of these imports
only those after it: `launch`, `engine`, `debugger` and `observers`, `chip`, `units`, `processor`, `riscv`, `memory`,
`basics`, `native`.
"""
