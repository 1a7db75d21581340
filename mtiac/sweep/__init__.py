"""Measures one launch of a script over kernel configurations and machine parameters."""
