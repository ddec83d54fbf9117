"""What must have been seen before an answer stands. Each file is for one kind of statement."""
