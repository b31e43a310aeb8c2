"""What clinicians say of a viral load, whichever method made the groups."""
