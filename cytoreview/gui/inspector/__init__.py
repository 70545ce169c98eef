"""The panel beside the slide and the gallery that shows the selected cell."""
