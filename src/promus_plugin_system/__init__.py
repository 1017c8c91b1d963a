"""Promus plugin for files, shell, web and MCP tools. It registers nothing yet."""
