"""Shims for gym and gymnasium. One process can hold both, so every entry point works on the module that it is given."""
