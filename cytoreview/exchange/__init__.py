"""Files shared with other tools: the cell table and the patients table."""
