"""What a release has promised, and later ones must keep. docs/contributing.md says how to add to it."""
