"""A Triton compiler and simulator for a model of the MTIA-2i accelerator."""
