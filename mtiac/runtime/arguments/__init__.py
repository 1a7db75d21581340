"""A kernel's arguments: what each is to the compiler, and which of the host's bytes it stands for."""
