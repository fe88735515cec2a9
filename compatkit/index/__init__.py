"""The package index: settings, files and API history."""
