"""The store: images, cells, labels, their history, and models. The only package with SQL."""
