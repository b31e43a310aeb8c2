"""From an analysis to what may be shown of it. All that `min_cell` does is done here."""
