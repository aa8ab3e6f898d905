"""Plainly marked samples for `capgate dev`, so that the first call needs no vendor key and no network."""
