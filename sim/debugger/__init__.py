"""The debugger of `docs/debugging.md`.

`stepping` runs the cores and stops them, `session` takes commands from the `terminal` and keeps the `breakpoints`, and
`views` and `values` show the state.
"""
