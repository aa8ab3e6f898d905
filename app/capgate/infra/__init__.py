"""Settings, errors, Postgres, Redis, S3, outbound HTTP and telemetry. Nothing here knows what a job is."""
