"""What analyses are made of: groups, tables, figures and sections. All of it is still private."""
