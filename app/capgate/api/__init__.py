"""The REST entrance: parse, call the runtime, shape the answer."""
