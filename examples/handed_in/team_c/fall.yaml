# A card that was handed in without its model.
labels: [normal, fall]
