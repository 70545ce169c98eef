"""Fields straight from the microscope: a watched folder, and a USB camera's live view."""
