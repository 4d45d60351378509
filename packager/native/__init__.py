"""C toolchains, ELF files, and the one way to build and run generated C."""
