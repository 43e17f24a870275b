# Prometheus rules for Bothy. They expect every node's internal listener to be scraped as job "bothy".
# Send the critical ones somewhere other than Bothy itself.
groups:
  - name: bothy
    rules:
      - alert: BothyDown
        expr: up{job="bothy"} == 0 or absent(up{job="bothy"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A Bothy node does not answer
          description: Its log says why it ended or does not start.

      - alert: BothyUnavailable
        expr: |
          sum by (instance) (rate(bothy_request_duration_seconds_count{bothy_code="unavailable"}[5m]))
            / sum by (instance) (rate(bothy_request_duration_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers {{ $value | humanizePercentage }} of its calls with 503"
          description: PostgreSQL is down, full or slow, or the node is overloaded. The warnings in its log give the cause.

      - alert: BothyInternalErrors
        # The second half catches a series that begins with its first error.
        expr: |
          increase(bothy_request_duration_seconds_count{bothy_code="internal_error"}[10m]) > 0
            or (bothy_request_duration_seconds_count{bothy_code="internal_error"}
              unless bothy_request_duration_seconds_count{bothy_code="internal_error"} offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.bothy_action }} fails on {{ $labels.instance }}"
          description: The log has the cause at level error.

      - alert: BothyPostsSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (rate(bothy_request_duration_seconds_bucket{bothy_action="webhook_in.post",bothy_code="ok"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Posts take more than a second
          description: A post waits for its commit. Look at the disk of PostgreSQL and at long transactions.

      - alert: BothyPostsThrottled
        expr: sum(rate(bothy_ratelimit_rejected_total{bothy_ratelimit_class="rl.webhook_in"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A sender is over its rate limit
          description: The request list of its webhook shows the refusals. Slow it down, or raise ratelimit.rl.webhook_in.

      - alert: BothyPostsMalformed
        expr: |
          sum(rate(bothy_request_duration_seconds_count{bothy_action="webhook_in.post",bothy_code=~"validation_failed|malformed_request|payload_too_large|unsupported_media_type"}[30m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A sender with a valid token keeps being refused
          description: The log names the webhook, and its request list says why.

      - alert: BothyDeliveriesStuck
        expr: max(bothy_webhook_backlog_age_seconds{bothy_webhook_subscription_state="active"}) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A delivery has waited {{ $value | humanizeDuration }}
          description: Its receiver is failing, or no worker runs. The subscription's attempts say which.

      - alert: BothyDeliveriesLate
        expr: histogram_quantile(0.95, sum by (le) (rate(bothy_webhook_lag_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Events take more than a minute to arrive
          description: A receiver is slower than its events come, or is catching up.

      - alert: BothyBacklogLarge
        expr: sum(max by (bothy_webhook_subscription_state) (bothy_webhook_backlog)) > 50000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} deliveries are pending"
          description: Mend or resume the subscription before it reaches webhook.max_pending_per_subscription.

      - alert: BothySubscriptionDisabled
        expr: max(bothy_webhook_subscriptions{bothy_webhook_subscription_state="disabled"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A subscription is disabled
          description: Mend its receiver and enable it with catch_up, or delete it.

      - alert: BothySheddingConnections
        expr: sum by (instance, bothy_reason) (rate(bothy_connection_dropped_total{bothy_reason!="stalled"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops clients for lack of {{ $labels.bothy_reason }}"
          description: Look for a flood. If there is none, raise server.max_connections or http.max_buffered_body_bytes.
