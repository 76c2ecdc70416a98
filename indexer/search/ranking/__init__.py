"""Scoring and ordering of a backend's candidates. rankers.py has one class for each value of `rank`."""
