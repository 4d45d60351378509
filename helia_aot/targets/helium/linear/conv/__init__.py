"""int8 convolutions."""
