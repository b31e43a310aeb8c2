"""What headers, test names, units and results mean, one at a time."""
