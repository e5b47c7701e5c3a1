"""One module for each subcommand of `toolsnode`. Django finds them by their file names."""
