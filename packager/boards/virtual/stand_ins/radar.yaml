# A stand-in, trained by scripts/train_stand_ins.py on synthetic signals. It is not the kit's model.
# 99.8% right on 1000 held-out windows of the same synthetic kind.
version: 1
name: radar_stand_in
description: A stand-in, trained on synthetic signals
sensor: radar
labels: [unlabelled, Circle, Push]
negative: unlabelled
hop: 32
norm: none
radar:
  range_fft: magnitude
  remove_mean: true
  window: hann
  bins: 8
  log: ln
  log_offset: 100
