"""The agent's own ERC-8004 listing and Agent Card."""
