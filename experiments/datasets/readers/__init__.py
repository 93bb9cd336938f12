"""One reader for each format. `base` says what a reader is, and `registry` chooses among them."""
