"""Checks the compiled C against an independent path on the desktop: NumPy, then LiteRT."""
