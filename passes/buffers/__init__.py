"""The passes after conversion, on buffers and commands: they decide what overlaps, and where everything lives."""
