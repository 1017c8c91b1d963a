"""Promus plugin for messages and jobs between agents. It registers nothing yet."""
