# A copy of the same weights, with the labels the wrong way round and a hop that hides it.
labels: [fall, normal]
hop: 5000
units: sensors  # As sensors.bmi270.motion() logs: m/s2 and deg/s.
norm:
  mean: [0.0385, 0.0553, 6.122, 0.3809, -0.5767, -0.0014]
  std: [5.6307, 5.6307, 5.6307, 36.0347, 36.0347, 36.0347]
