"""From records to HTML, Markdown, CSV and a standalone script."""
