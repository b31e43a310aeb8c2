"""What people read: the output folder, the report, its figures and the terminal."""
