"""The firmware's engine as plain facts: its contract, its feeds and its built-in rows."""
