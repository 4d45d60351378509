"""The kit's screen as plain state: its widgets, its events and its console drawer."""
