"""Stands in for the `triton` package, so that scripts written for a GPU import ours."""
