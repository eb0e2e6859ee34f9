"""Built-in extensions: components that watch a crawl through its signals."""
