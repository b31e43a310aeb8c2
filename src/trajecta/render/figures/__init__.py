"""The figures, drawn by Matplotlib in real units."""
