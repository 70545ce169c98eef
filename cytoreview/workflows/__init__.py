"""What a user asks for. Long work is a generator that yields progress; closing it cancels the work."""
