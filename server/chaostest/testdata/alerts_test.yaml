# For `promtool test rules`: which alerts fire, given these series.
rule_files: [../../../docs/alerts.yaml]
tests:
  - name: a healthy instance
    interval: 1m
    input_series:
      - {series: 'up{job="bothy",instance="a"}', values: 1x30}
      - {series: 'bothy_request_duration_seconds_count{instance="a",bothy_action="webhook_in.post",bothy_code="ok"}', values: 0+100x30}
      - {series: 'bothy_request_duration_seconds_count{instance="a",bothy_action="webhook_in.post",bothy_code="unavailable"}', values: 0+1x30}
      - {series: 'bothy_request_duration_seconds_count{instance="a",bothy_action="webhook_in.post",bothy_code="internal_error"}', values: 1x30}
      - {series: 'bothy_webhook_backlog_age_seconds{instance="a",bothy_webhook_subscription_state="paused"}', values: 5000x30}
      # Every node reports the backlog of the whole instance.
      - {series: 'bothy_webhook_backlog{instance="a",bothy_webhook_subscription_state="paused"}', values: 30000x30}
      - {series: 'bothy_webhook_backlog{instance="b",bothy_webhook_subscription_state="paused"}', values: 30000x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: an instance in trouble
    interval: 1m
    input_series:
      - {series: 'up{job="bothy",instance="b"}', values: 0x30}
      - {series: 'bothy_request_duration_seconds_count{instance="a",bothy_action="webhook_in.post",bothy_code="unavailable"}', values: 0+100x30}
      - {series: 'bothy_request_duration_seconds_count{instance="a",bothy_action="webhook_in.post",bothy_code="internal_error"}', values: _x25 1x5}
      - {series: 'bothy_webhook_backlog_age_seconds{instance="a",bothy_webhook_subscription_state="active"}', values: 0+60x30}
      - {series: 'bothy_webhook_subscriptions{instance="a",bothy_webhook_subscription_state="disabled"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="BothyDown"}', value: 1}
          - {labels: '{alertname="BothyUnavailable"}', value: 1}
          - {labels: '{alertname="BothyInternalErrors"}', value: 1}
          - {labels: '{alertname="BothyDeliveriesStuck"}', value: 1}
          - {labels: '{alertname="BothySubscriptionDisabled"}', value: 1}
