"""Capabilities that use the web."""
