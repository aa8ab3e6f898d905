# Prometheus alert rules for one gateway. Every process reports the same gauges, hence max and never sum.
groups:
  - name: capgate
    rules:
      - alert: CapgateSilent
        expr: absent(capgate_unfinished_jobs) and absent(capgate_queue_depth) and absent(capgate_request_seconds_count)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No capgate process gives metrics.
          description: Either none is running, or the scrape lacks the admin token.

      # A process leaves out the gauges of a service that it cannot reach.
      - alert: CapgatePostgresUnreachable
        expr: absent(capgate_unfinished_jobs) and count(capgate_request_seconds_count)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No capgate process reaches Postgres.
          description: Calls get 503. `capgate doctor` says why.

      - alert: CapgateRedisUnreachable
        expr: absent(capgate_queue_depth) and count(capgate_request_seconds_count)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No capgate process reaches Redis.
          description: New runs get 503. An empty Redis will do, since its contents are rebuilt from Postgres.

      - alert: CapgateServerErrors
        expr: |
          sum(rate(capgate_request_seconds_count{operation!~"health|readiness|metrics", status=~"5.."}[5m]))
            / sum(rate(capgate_request_seconds_count{operation!~"health|readiness|metrics"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests get a server error."
          description: A 503 is overload or a service that is down, which /readyz names. A 500 is in the log.

      - alert: CapgateQueueBacklog
        expr: max by (lane) (capgate_queue_depth) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} messages wait in the {{ $labels.lane }} lane, which has not been empty for 15 minutes."
          description: Check that workers are running, then add more.

      - alert: CapgateJobsFailing
        expr: |
          sum by (capability) (increase(capgate_job_seconds_count{status="failed"}[15m]))
            / sum by (capability) (increase(capgate_job_seconds_count[15m])) > 0.25
          and sum by (capability) (increase(capgate_job_seconds_count{status="failed"}[15m])) >= 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.capability }} jobs fail."
          description: The dashboard's Failures panel has their codes.

      # A series is born at 1, which increase() does not see. The second line does.
      - alert: CapgateOutcomeUnknown
        expr: |
          sum by (capability) (
            increase(capgate_job_seconds_count{code="outcome_unknown"}[15m]) > 0
            or (capgate_job_seconds_count{code="outcome_unknown"} unless capgate_job_seconds_count offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: A vendor's answer to a {{ $labels.capability }} job was lost.
          description: The vendor may bill for it. Look for a worker that was killed, or a vendor that timed out.

      - alert: CapgateBreakerOpen
        expr: max by (provider) (capgate_provider_open) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Routing passes over {{ $labels.provider }}.
          description: "`capgate doctor --call-vendors` tries its key and its address."

      - alert: CapgateProviderAtCap
        expr: max by (provider) (capgate_provider_waiting) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs stand in line for {{ $labels.provider }}."
          description: Raise its cap if the vendor allows, or add a provider. More workers will not help.

      - alert: CapgateWebhooksFailing
        expr: |
          sum(rate(capgate_webhook_attempts_total{outcome="failed"}[15m]))
            / sum(rate(capgate_webhook_attempts_total[15m])) > 0.5
          and max(capgate_pending_deliveries) > 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of webhook attempts fail."
          description: Either a busy tenant's receiver is down, or the workers cannot reach the internet.
