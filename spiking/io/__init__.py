"""Model files, and the export of a network to NIR."""
