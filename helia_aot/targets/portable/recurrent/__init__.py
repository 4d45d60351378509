"""The int8 recurrent layers."""
