"""The spine that every call travels. It is handed its capabilities and providers, and knows none by name."""
