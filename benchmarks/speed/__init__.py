"""Nephila's speed and memory beside other crawlers'. Run it as `python -m benchmarks.speed`."""
