"""Reading a log, and the ways of telling what caused the failures in it."""
