"""The parts put together. A `driver` runs each core, which gets ahead of the clock until it must wait.

Its `controls` turn register writes into commands, and its `accesses` reach global memory. The `watchdog` ends launches
that spin, and `deadlock` explains those that stall.
"""
