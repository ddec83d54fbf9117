"""From requirements to a built, cached Python environment."""
