"""Running a model on a window that slides through a stream, without repeating its work."""
