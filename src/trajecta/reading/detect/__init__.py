"""From a table to a plan: which columns and rows hold what."""
