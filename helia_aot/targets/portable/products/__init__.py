"""int8 convolutions and dense layers for cores without vectors: the plan, and the C."""
