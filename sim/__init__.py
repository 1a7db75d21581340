"""The register-level simulator. It sees an ELF, arguments and memory, and nothing of the compiler."""
