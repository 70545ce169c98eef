"""Fields that come straight from a microscope's camera, through its folder or a live view."""
