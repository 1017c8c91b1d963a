"""Promus plugin for chain tools. It registers nothing yet."""
