"""What the tests and the benchmarks stand on: real processes and services, and simulated vendors."""
