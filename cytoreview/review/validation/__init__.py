"""How a model does on whole cases that it has never seen, and the lab's own quality figures."""
