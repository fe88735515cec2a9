"""Shims and the progress probe, copied into target environments."""
