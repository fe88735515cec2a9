"""Proving and publishing the matrices."""
