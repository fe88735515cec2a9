"""One reader for each format of dependency file. `project.dependencies` chooses among them."""
