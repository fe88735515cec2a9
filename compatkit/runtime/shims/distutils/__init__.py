"""The parts of distutils that programs use as they run. Building packages needs setuptools."""
