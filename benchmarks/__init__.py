"""Measurements, each against real processes and services. docs/performance.md has the figures and the method."""
