"""Reads, runs and regenerates the manual. docs/extending.md has the rules for a page's code."""
