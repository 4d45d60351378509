"""Functions such as exp and tanh, in the integer arithmetic that several operators share."""
