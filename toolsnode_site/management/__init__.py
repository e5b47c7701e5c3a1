"""The subcommands of `toolsnode`, in `commands`, and the helpers that they share."""
