"""Screens images and slides in bulk, without a project, and brings the results into one."""
