"""Subjects, workloads, devices, and the processes that run them."""
