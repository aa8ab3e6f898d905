"""Parsers for strangers' files. They run in helper processes, which start fast because this imports so little."""
