"""An event-driven simulator of the machine that `docs/machine.md` describes. Start at `launch.simulate`.

A `driver` runs each `riscv` core, which gets ahead of the `clock` until it must wait. Its `controls` turn register
writes into commands: the `decoder` gives a `plan` (`se`, `mlu`, `dpe`, `dma`), and `command` and `circular` decide when
it starts. `memory` holds global data, and `fabric` times accesses to it. The `watchdog` ends launches that spin, and
`deadlock` explains those that stall. `check`, `profile`, `work` and `trace` each look on as an `observer`, and the
`debugger` steps the cores.
"""
