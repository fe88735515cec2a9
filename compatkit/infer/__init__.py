"""From a repository to a request, without running its code."""
