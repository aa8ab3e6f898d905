"""Turns a fetched document into markdown. `document.parse` is the way in."""
