"""The way through C: writing a kernel as C, and building C into an ELF."""
