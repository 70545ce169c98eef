"""How a crop is prepared for a model, so that it does not matter which lamp it was taken under."""

WHITE = 245.0  # the grey level that bare glass gets. Model files rely on it.
