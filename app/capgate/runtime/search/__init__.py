"""Search by keywords and meaning, over whatever features put on a tenant's shelves."""
