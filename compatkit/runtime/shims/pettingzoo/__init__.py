"""Shims for PettingZoo. Old and new callers are told apart as for gym."""
