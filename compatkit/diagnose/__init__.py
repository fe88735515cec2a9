"""Findings from environments, projects and logs."""
