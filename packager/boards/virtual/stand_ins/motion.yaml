# A stand-in, trained by scripts/train_stand_ins.py on synthetic signals. It is not the kit's model.
# 98.0% right on 1000 held-out windows of the same synthetic kind.
version: 1
name: motion_stand_in
description: A stand-in, trained on synthetic signals
sensor: imu
labels: [idle, circle, shaking]
negative: idle
hop: 5
units: feed
norm: {mean: 0, std: [1, 1, 1, 100, 100, 100]}
