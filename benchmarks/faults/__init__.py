"""Tenants send mixed work while every part fails in turn. Then their logs, the vendors' and ours must agree.

    .venv/bin/python -m benchmarks.faults --seed 1 [--jobs 1000] [--rolling] [--keep FOLDER]

Two API processes and two workers run on services of their own. A broken invariant gives exit status 1.
"""
