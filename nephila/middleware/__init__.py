"""Built-in downloader and spider middleware: one policy a file, loaded by dotted path."""
