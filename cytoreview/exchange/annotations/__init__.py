"""Other tools' annotation formats, one module each, behind `reading.read_annotations` and `writing.FORMATS`."""
