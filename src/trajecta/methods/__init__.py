"""A package per method, and what they share. No method imports another."""
