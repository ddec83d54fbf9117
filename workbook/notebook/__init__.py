"""The kernel's side: claims, notes, magics, display and plots."""
