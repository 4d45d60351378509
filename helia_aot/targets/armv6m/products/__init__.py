"""int8 convolutions and dense layers, with more than one product in most multiplies."""
