"""Maps a file's columns to an input's columns, and selects the data rows."""
