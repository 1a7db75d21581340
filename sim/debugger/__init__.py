"""The debugger of `docs/debugging.md`. `stepping` runs the cores and stops them, `session` takes commands, and `views`
and `values` show the state.
"""
