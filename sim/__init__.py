"""An event-driven simulator of the machine that `docs/machine.md` describes. Start at `launch.simulate`.

A `driver` runs each `riscv` core, which gets ahead of the `clock` until it must wait. Its `controls` turn register
writes into commands for the `units`, and the `processor` decides when each starts. `memory` holds global data and times
accesses to it. The `watchdog` ends launches that spin, and `deadlock` explains those that stall. The `observers` look
on, and the `debugger` steps the cores.
"""
