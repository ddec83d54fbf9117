"""The smallest script that still shows a fault."""
