"""The network in Brian2: its circuits, the engine that runs them, and synapses that learn."""
