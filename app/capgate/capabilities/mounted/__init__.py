"""Other MCP servers, mounted by a tenant's owner. Each of their tools is a capability `mcp.<server>.<tool>`."""
