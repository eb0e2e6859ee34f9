#!/bin/sh
# Runs a command where the only network is loopback, since Scrapy may call out by itself:
#   SCRAPY_PYTHON=venv/bin/python tests/differential/run.sh pytest tests/differential
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
