"""`nephila rank`."""

from nephila.cli import invertlinks


class Command(invertlinks.Command):
    example = "nephila rank example"
