"""What a recipe becomes: a pack, a staged container, an NPU module or a native module."""
