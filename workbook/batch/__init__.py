"""From a params file to executed notebooks and records."""
