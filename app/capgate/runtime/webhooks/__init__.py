"""Standard Webhooks: endpoints, an outbox of deliveries, and the sending of them."""
