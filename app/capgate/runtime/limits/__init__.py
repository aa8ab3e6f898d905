"""What a tenant may use: request rate, quotas, credits and storage."""
