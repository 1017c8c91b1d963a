"""The `promus` command."""
