"""Auditing an environment, a dependency file or a project without running its code. `audit` is the way in."""
