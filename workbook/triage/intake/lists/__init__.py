"""Freeze, requirements, lock and conda files, read as their own tools read them."""
