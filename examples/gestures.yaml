# Trained by training/train_gestures.py on synthetic data.
version: 1
title: Gestures
labels: [idle, circle, shaking]
units: sensors
window: 50
hop: 25
features:
  - {statistics: [mean, std], axes: [az]}
  - {statistics: [variance], axes: [az], slices: 4}
norm:
  mean: [9.7997, 2.8629, 16.8924, 16.9823, 16.9394, 16.9084]
  std: [0.259, 3.1318, 26.7671, 26.8643, 26.7874, 26.8229]
