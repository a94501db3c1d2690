rule_files: [../../../deploy/helm/hookwharf/files/alerts.yaml]
tests:
  - name: a healthy installation raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="hookwharf"}', values: 1x60}
      - {series: hookwharf_dispatch_senders, values: 2x60}
      - {series: hookwharf_outbox_oldest_age_seconds, values: 0.01x60}
      - {series: hookwharf_queue_oldest_due_age_seconds, values: 1x60}
      - {series: hookwharf_shards_held, values: 64x60}
      - {series: 'hookwharf_stage_last_success_timestamp_seconds{stage="key_usage"}', values: 0+60x60}
      - {series: hookwharf_sender_in_flight, values: 50x60}
      - {series: hookwharf_sender_slots, values: 100x60}
      - {series: 'hookwharf_rpc_duration_seconds_count{code="OK",method="hookwharf.v1.EmitService/Emit"}', values: 0+1000x60}
      - {series: 'hookwharf_rpc_duration_seconds_count{code="NotFound",method="hookwharf.v1.EmitService/Emit"}', values: 0+500x60}
      - {series: 'hookwharf_attempts_total{status="delivered"}', values: 0+1000x60}
      - {series: 'hookwharf_attempts_total{status="dead_lettered"}', values: 0+1x60}
      - {series: 'hookwharf_events_rejected_total{code="unknown_team"}', values: 3x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 60m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="hookwharf"}', values: 0x60}
      - {series: 'hookwharf_dispatch_senders{instance="a"}', values: 0x60}
      - {series: 'hookwharf_outbox_oldest_age_seconds{instance="b"}', values: 0+60x60}
      - {series: hookwharf_queue_oldest_due_age_seconds, values: 0+60x60}
      - {series: hookwharf_shards_held, values: 32x60}
      - {series: hookwharf_sender_in_flight, values: 99x60}
      - {series: hookwharf_sender_slots, values: 100x60}
      - {series: 'hookwharf_rpc_duration_seconds_count{code="Unavailable",method="hookwharf.v1.EmitService/Emit"}', values: 0+10x60}
      - {series: 'hookwharf_attempts_total{status="dead_lettered"}', values: 0+1x60}
      - {series: 'hookwharf_events_rejected_total{code="unknown_team"}', values: _x55 1x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="HookwharfDatabaseAway"}', value: 1}
          - {labels: '{alertname="HookwharfNoSender"}', value: 1}
          - {labels: '{alertname="HookwharfShardsUnheld"}', value: 1}
          - {labels: '{alertname="HookwharfOutboxStalled"}', value: 1}
          - {labels: '{alertname="HookwharfDeliveriesLate"}', value: 1}
          - {labels: '{alertname="HookwharfSendersFull"}', value: 1}
          - {labels: '{alertname="HookwharfAPIFailing"}', value: 1}
          - {labels: '{alertname="HookwharfDeadLetters"}', value: 1}
          - {labels: '{alertname="HookwharfEventsRejected"}', value: 1}
          - {labels: '{alertname="HookwharfProcessDown"}', value: 1}

  - name: a stage without a success for over two minutes raises an alert
    interval: 1m
    input_series:
      - {series: 'hookwharf_stage_last_success_timestamp_seconds{instance="a",stage="stalled"}', values: 0+60x5 300x10}
      - {series: 'hookwharf_stage_last_success_timestamp_seconds{instance="a",stage="working"}', values: 0+60x15}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="HookwharfStageStalled"}', eval_time: 7m, exp_samples: []}
      - expr: count by (stage) (ALERTS{alertname="HookwharfStageStalled",alertstate="firing"})
        eval_time: 8m
        exp_samples: [{labels: '{stage="stalled"}', value: 1}]

  - name: results that are rejected repeatedly raise an alert, and one rejection does not
    interval: 1m
    input_series:
      - {series: 'hookwharf_stage_failures_total{instance="repeated",stage="settle"}', values: 0+2x10}
      - {series: 'hookwharf_stage_failures_total{instance="once",stage="settle"}', values: 0 1x9}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HookwharfResultsNotRecorded",alertstate="firing"})
        eval_time: 7m
        exp_samples: [{labels: '{instance="repeated"}', value: 1}]

  - name: lost sandbox processes raise an alert, and exceeded limits do not
    interval: 1m
    input_series:
      - {series: 'hookwharf_sandbox_exits_total{instance="a",reason="lost"}', values: 0+5x10}
      - {series: 'hookwharf_sandbox_exits_total{instance="b",reason="memory_limit"}', values: 0+100x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HookwharfSandboxFailing",alertstate="firing"})
        eval_time: 8m
        exp_samples: [{labels: '{instance="a"}', value: 1}]

  - name: silence raises an alert
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="HookwharfNoMaterializer"}', value: 1}]

  - name: a local fault raises an alert while it lasts, and a single one does not
    interval: 1m
    input_series:
      - {series: 'hookwharf_sender_local_faults_total{instance="a",cause="resolver"}', values: 0+12x10 120x20}
      - {series: 'hookwharf_sender_local_faults_total{instance="a",cause="proxy"}', values: 0x5 1x25}
      - {series: 'hookwharf_sender_local_faults_total{instance="a",cause="file_descriptors"}', values: 0x30}
    promql_expr_test:
      - expr: count by (cause) (count_over_time(ALERTS{alertname="HookwharfLocalFault",alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{cause="resolver"}', value: 1}]
      - {expr: 'ALERTS{alertname="HookwharfLocalFault"}', eval_time: 20m, exp_samples: []}
