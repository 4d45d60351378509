# Trained by training/train_unusual.py on synthetic standing and walking.
version: 1
title: Unusual Motion
units: sensors
hop: 10
normal_data: unusual_normal.csv  # It sets the threshold.
norm:
  mean: [0, 0, 9.80665, 0, 0, 0]
  std: [4, 4, 4, 40, 40, 40]
