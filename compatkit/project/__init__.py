"""What a repository declares and uses."""
