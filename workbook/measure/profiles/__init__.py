"""Where a slower side spends the time that it adds."""
