"""The `oodleak` command, and all that runs a backbone."""
