"""The parts of a sweep, which `experiments.sweeps.study.sweep` puts together."""
