"""`mark`: scores a folder of students' models on one recording."""
