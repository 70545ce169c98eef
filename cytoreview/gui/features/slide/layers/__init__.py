"""What is drawn over the picture of a slide."""
