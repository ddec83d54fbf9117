"""Claims and records, and how measurements look in a notebook."""
