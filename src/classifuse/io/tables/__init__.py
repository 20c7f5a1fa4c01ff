"""Every kind of file, frame and array, opened as a table that is read in chunks."""
