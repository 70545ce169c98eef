"""The study view, and the figures that it shares with the `study` command."""
