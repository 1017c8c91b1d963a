"""The Promus SDK."""
