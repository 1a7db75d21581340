"""The conversion from tensors to buffers and commands: `tt_to_mtia.py` is the pass, the other modules its rules."""
