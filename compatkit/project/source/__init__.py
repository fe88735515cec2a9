"""What source files, notebooks, configs and shell scripts use. `scan` is the way in."""
