"""int8 convolutions and dense layers, with two products in each SMLAD."""
