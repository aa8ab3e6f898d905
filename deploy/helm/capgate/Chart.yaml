apiVersion: v2
name: capgate
description: A capability gateway for AI agents. Postgres, Redis and S3 are yours to provide.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
