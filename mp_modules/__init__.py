"""What runs under MicroPython.

On any board:  caller.py, through which the check and every other command ask their questions.

On the virtual board, and under CPython where there is no MicroPython:
  kit_modules.py   lists the kit's own modules, such as edge_ai, ui, sensors and dsp
  cm55_link.py     carries their calls to the rest of the board
  virtual_*.py     start the interpreter, and give it the kit's clock, heap and private files
"""
