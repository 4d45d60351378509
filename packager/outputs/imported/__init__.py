"""Other people's models, made fit to stand beside each other in one image.

`ready_model` takes a DEEPCRAFT Ready Model archive, and `studio` a DEEPCRAFT Studio export.
Neither changes its input.
"""
