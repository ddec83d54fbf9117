"""What a search chooses among: releases, commits, or the changes between two subjects."""
