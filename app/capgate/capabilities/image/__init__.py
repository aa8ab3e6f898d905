"""Capabilities that make and change images."""
