"""The loop that gets a repository running: resolve, sync, smoke, explain, amend."""
