"""Whether two sides compute different values, and how those differ."""
