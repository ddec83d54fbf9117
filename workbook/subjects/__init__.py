"""Specifying, building and running the software under investigation."""
