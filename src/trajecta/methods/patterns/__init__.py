"""Viral-load patterns (Farooq et al. 2018)."""
