"""Figures of spikes, of learning and of what a front end sees."""
