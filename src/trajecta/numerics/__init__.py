"""Series, distances, trees and their indices. Nothing here knows of patients."""
