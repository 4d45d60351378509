"""What `sim` does with the virtual board: replay a recording, run a script, or keep it running."""
