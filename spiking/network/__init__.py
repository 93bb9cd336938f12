"""The description of a network, and its closed form. Nothing here builds anything in Brian2."""
