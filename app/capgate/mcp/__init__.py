"""The MCP entrance: three tools over the whole catalog.

endpoint    loads `server` when the first request comes
server      the official SDK's transport, and what a failure becomes
tools       the three, as they are listed and as they run
arguments   what they take, and the mistakes that models make in it
finding     the catalog in few tokens
results     a job in few tokens, through `selecting`, `cutting` and `previews`
runs        what is particular to a workflow's run
wording     hints that were written for REST, in the terms of the tools
"""
