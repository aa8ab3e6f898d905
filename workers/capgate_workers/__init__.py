"""The worker process: it runs steps of jobs, delivers webhooks, and sweeps. `capgate worker` starts it."""
