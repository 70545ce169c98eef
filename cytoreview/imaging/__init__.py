"""Images behind one region-reading interface, and crops at a physical size."""
