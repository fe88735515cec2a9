"""Starter programs that the stacks are proven with. They run in target environments, on Python 3.6 and later."""
