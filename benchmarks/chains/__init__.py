"""How many five-step chains finish while vendors fail, and what is paid for twice: workflows beside direct clients.

    .venv/bin/python -m benchmarks.chains [--small]

The gateway runs with its default settings, one API process and two workers. A missed promise gives exit status 1.
"""
