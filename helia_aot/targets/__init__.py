"""What runs each operator on each kind of core: kernels, the packing of weights, and costs."""
