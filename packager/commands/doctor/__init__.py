"""What `doctor` examines: this computer's tools, and the IMU feed of a kit."""
