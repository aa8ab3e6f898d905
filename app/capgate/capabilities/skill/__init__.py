"""Skills in the Agent Skills format, with optional workflow steps. A version never changes; one at a time is active."""
