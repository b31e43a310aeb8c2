"""Clusters of one or more markers by shape (after Lynch and DeGruttola 2022)."""
