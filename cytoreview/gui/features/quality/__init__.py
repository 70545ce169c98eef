"""The lab's own quality figures."""
