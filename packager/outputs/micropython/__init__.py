"""A model as a MicroPython module: a native .mpy file, or a USER_C_MODULES folder."""
