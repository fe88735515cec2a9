"""Contained runs, their services and their evidence."""
