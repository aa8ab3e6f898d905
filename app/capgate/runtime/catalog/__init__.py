"""What can be run: capabilities, the models that serve them, and the providers of those."""
