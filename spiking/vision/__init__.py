"""The SpikeNet front end: from pixels to the spikes that drive the proximity neurons."""
