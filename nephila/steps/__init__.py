"""Batch steps on a crawl directory, and reports on it."""
