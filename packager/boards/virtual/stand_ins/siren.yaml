# A stand-in, trained by scripts/train_stand_ins.py on synthetic signals. It is not the kit's model.
# 99.7% right on 1000 held-out windows of the same synthetic kind.
version: 1
name: siren_stand_in
description: A stand-in, trained on synthetic signals
sensor: mic
labels: [unlabelled, sirens]
negative: unlabelled
hop: 5
norm: none
mic:
  preset: tf.signal
  frame_length: 512
  frame_step: 512
  mel_bands: 24
  low_hz: 125
  high_hz: 7500
  log_offset: 0.01
