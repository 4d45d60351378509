"""Running a model on the kit's Ethos-U55, through Vela."""
