"""Finding cells, outlining them and measuring them. Runs on OpenCV, without torch."""
