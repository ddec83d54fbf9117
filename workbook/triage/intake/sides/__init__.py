"""The words for a good and a bad side, made into two subjects."""
