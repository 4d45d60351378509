"""Loading an IMU model on a running board, with no rebuild."""
