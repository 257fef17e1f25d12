"""What the subcommands of `reidlib` do. `reidlib.cli` declares their flags."""
