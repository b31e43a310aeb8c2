"""What can be said of any grouping. Nothing here knows which method made it."""
