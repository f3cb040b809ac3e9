"""What explains a result and never decides it."""
