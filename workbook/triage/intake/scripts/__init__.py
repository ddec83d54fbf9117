"""Scripts as their reporters wrote them, made ready to run."""
