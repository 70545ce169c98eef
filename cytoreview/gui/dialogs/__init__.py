"""Dialogs. They open without blocking, and hand their result to a callback."""
