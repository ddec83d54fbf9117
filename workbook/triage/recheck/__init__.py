"""Whether an edit has mended what an answer found."""
