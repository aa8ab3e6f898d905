"""One adapter per vendor, and the list of models. Adapters only translate; the runtime decides what to retry."""
