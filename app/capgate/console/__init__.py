"""The console: server-rendered pages for owners and admins, over the same use cases as the REST routes.

sessions    the cookie, and what ends it
access      who may open a page, the guard on forms, and the headers of every answer
acting      how a button becomes a job
rendering   templates and their filters; `charts` works out a chart's shapes
run_steps   how a run's steps stand; `run_layout` places them and their edges
pages/      one module for each group of pages, with its templates under templates/
"""
