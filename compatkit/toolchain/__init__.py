"""Interpreters, native libraries and uv."""
