"""Addresses that tenants give us, and the ones that the gateway answers itself."""
