"""Arrays in, model and figures out. Imports neither Qt nor the application."""
