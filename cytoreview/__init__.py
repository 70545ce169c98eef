"""CytoReview: label urine cytology cells, train a calibrated network, review its predictions."""

__version__ = "0.2.0"

DISCLAIMER = "CytoReview supports a reader. It is not a certified medical device."
