"""The typed model of stacks, rules, requests and locks."""
