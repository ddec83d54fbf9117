"""Every comparison goes one way: collect runs, judge them, and word the finding."""
