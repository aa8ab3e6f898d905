"""The `capgate` command."""
