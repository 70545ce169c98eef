"""The window. The only package with Qt, and one that never imports torch."""
