"""Errors, subprocesses, files and folders."""
