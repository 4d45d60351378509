# The example's own model, with its labels left to the teacher.
units: sensors  # As sensors.bmi270.motion() logs: m/s2 and deg/s.
norm:
  mean: [0.0385, 0.0553, 6.122, 0.3809, -0.5767, -0.0014]
  std: [5.6307, 5.6307, 5.6307, 36.0347, 36.0347, 36.0347]
