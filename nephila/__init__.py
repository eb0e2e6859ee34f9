"""An event-driven crawling framework."""

__version__ = "0.1.0"
