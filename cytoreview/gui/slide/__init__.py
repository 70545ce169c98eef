"""The slide view: the image list, the canvas and what is drawn on it."""
