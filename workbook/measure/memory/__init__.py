"""Whether one side takes or keeps more memory."""
