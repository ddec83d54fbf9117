"""Where two sides part: the line, the function, and what changed in it."""
