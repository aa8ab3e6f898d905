"""Postgres, Valkey and Garage as child processes, for `capgate dev` and the tests."""
