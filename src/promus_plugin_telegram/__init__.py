"""Promus plugin for the Telegram bridge. It registers nothing yet."""
