"""The world round the virtual board: what its sensors sense, and how a user changes that."""
