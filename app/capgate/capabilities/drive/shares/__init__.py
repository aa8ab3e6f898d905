"""Links that let anyone fetch one version of a file."""
