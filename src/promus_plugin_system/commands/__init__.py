"""Running shell commands and code."""
