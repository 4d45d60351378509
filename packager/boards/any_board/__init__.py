"""MicroPython boards that are no BENTO kit, and take models as native modules."""
