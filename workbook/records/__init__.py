"""The stored format: its types, and reading, writing and scrubbing it."""
