"""Entry points and replacement code that `matrices/shims/*.toml` refers to."""
