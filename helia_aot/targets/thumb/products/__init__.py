"""What the Thumb routines for int8 convolutions and dense layers share."""
