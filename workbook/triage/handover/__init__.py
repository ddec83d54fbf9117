"""What a maintainer is handed: a regression test, and a comment to post."""
