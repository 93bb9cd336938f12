"""Transformers from the user's tables, images and recorded spikes to the values of input neurons."""
