"""One reader for each kind of file. `experiments.load_dataset` chooses among them."""
