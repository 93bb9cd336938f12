"""From the user's files to a `Dataset`, and its splits."""
