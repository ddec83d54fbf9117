"""This machine: its lock, the reaper of its processes, and its description."""
