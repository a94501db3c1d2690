# Prometheus rules for one installation. The chart puts them in a PrometheusRule; they also load as they are.
groups:
  - name: hookwharf
    rules:
      - alert: HookwharfNoMaterializer
        expr: absent(hookwharf_dispatch_senders)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No materializer is reporting, so the API takes no event and nothing is delivered.
      - alert: HookwharfDatabaseAway
        # A materializer leaves the outbox's age out when it cannot read it.
        expr: hookwharf_dispatch_senders unless hookwharf_outbox_oldest_age_seconds
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The materializer {{ $labels.instance }} gets no answer from PostgreSQL.
      - alert: HookwharfNoSender
        expr: hookwharf_dispatch_senders == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No sender is connected to {{ $labels.instance }}, so its teams' deliveries wait.
          description: Check that senders run, can reach it, and have its service token and a valid certificate.
      - alert: HookwharfShardsUnheld
        expr: sum(hookwharf_shards_held) < 64
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Materializers hold {{ $value }} of the 64 shards, so some teams' deliveries wait.
      - alert: HookwharfOutboxStalled
        expr: max(hookwharf_outbox_oldest_age_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: An event has waited {{ $value | humanizeDuration }} to be fanned out.
      - alert: HookwharfStageStalled
        expr: time() - hookwharf_stage_last_success_timestamp_seconds > 120
        labels: {severity: critical}
        annotations:
          summary: The stage {{ $labels.stage }} of {{ $labels.instance }} has not succeeded for {{ $value | humanizeDuration }}.
          description: That process logs the cause as "stage failed and will be retried".
      - alert: HookwharfResultsNotRecorded
        expr: increase(hookwharf_stage_failures_total{stage="settle"}[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The database keeps rejecting the results of attempts from {{ $labels.instance }}.
          description: Those deliveries wait, and are sent again. That process logs the database's error.
      - alert: HookwharfSandboxFailing
        expr: sum by (instance) (increase(hookwharf_sandbox_exits_total{reason=~"lost|start_failed"}[5m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Sandbox processes of {{ $labels.instance }} are lost or do not start, so the events that need them wait.
          description: That process logs the cause as "sandbox request failed". Check its limits of memory and processes.
      - alert: HookwharfDeliveriesLate
        expr: max(hookwharf_queue_oldest_due_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A delivery has been due for {{ $value | humanizeDuration }}.
          description: If senders have free slots, an endpoint is slower than its traffic; the dashboard shows its backlog.
      - alert: HookwharfSendersFull
        expr: sum(hookwharf_sender_in_flight) / sum(hookwharf_sender_slots) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the senders' slots are in use; add senders or slots."
      - alert: HookwharfLocalFault
        expr: sum by (instance, cause) (rate(hookwharf_sender_local_faults_total[3m])) > 0
        # Longer than the range, so that a single fault does not fire it.
        for: 4m
        labels: {severity: critical}
        annotations:
          summary: The sender {{ $labels.instance }} cannot send because of its {{ $labels.cause }}, so deliveries wait.
          description: They spend no attempt, and go out when the fault ends. The sender's log has the error.
      - alert: HookwharfAPIFailing
        expr: |
          sum(rate(hookwharf_rpc_duration_seconds_count{code=~"Internal|Unavailable|Unknown"}[5m]))
            / sum(rate(hookwharf_rpc_duration_seconds_count{method=~"hookwharf.*"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of API calls fail on the server's side; the log has the causes."
      - alert: HookwharfDeadLetters
        expr: |
          sum(rate(hookwharf_attempts_total{status="dead_lettered"}[30m]))
            / sum(rate(hookwharf_attempts_total{status=~"delivered|dead_lettered"}[30m])) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of deliveries end as dead letters."
      - alert: HookwharfEventsRejected
        # A code's series begins with its first rejection, which increase() alone would miss.
        expr: |
          sum by (code) (increase(hookwharf_events_rejected_total[15m]) > 0
            or hookwharf_events_rejected_total unless hookwharf_events_rejected_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: Events emitted by SQL were rejected with {{ $labels.code }}; GET /v1/events?status=rejected lists them.
      - alert: HookwharfProcessDown
        expr: up{job="hookwharf"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Prometheus cannot scrape {{ $labels.instance }}.
