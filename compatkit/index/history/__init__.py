"""The releases in which a name exists, read from their files and never by running them."""
