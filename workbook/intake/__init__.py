"""From what people bring to workloads, subjects and plans."""
