"""Taking in what people bring: scripts, commands, reports, lists of packages and sides."""
