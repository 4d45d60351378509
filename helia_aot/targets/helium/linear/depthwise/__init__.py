"""int8 depthwise layers, alone or fused with the convolution before them."""
