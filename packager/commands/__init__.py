"""The work of each command, as functions that neither parse nor print."""
