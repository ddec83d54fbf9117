"""Having uv write a project's lock again, in a copy of the project."""
