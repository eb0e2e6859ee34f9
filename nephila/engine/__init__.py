"""The engine and what it drives: schedulers, the downloader and the chains of users' hooks."""
