# Each alert has an entry of the same name in docs/runbook.md. Test changes with: promtool test rules alerts.test.yml
groups:
  - name: askroute
    rules:
      - alert: AskrouteDown
        expr: absent(up{job="askroute"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No instance answers, so no question is routed.

      - alert: AskrouteRestarting
        expr: changes(process_start_time_seconds{job="askroute"}[30m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."

      - alert: AskrouteBrokerUnreachable
        expr: askroute_broker_up{job="askroute"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} gets no answer from Kafka."

      - alert: AskrouteNotReady
        expr: askroute_ready == 0 and askroute_broker_up == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} reaches Kafka, but has not become ready."

      # Every instance reports the whole group's lag, hence the max.
      - alert: AskrouteStalled
        expr: |
          sum by (job, namespace) (max by (job, namespace, topic, partition) (askroute_lag_records)) > 0
          and sum by (job, namespace) (rate(askroute_events_total[5m])) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} records are waiting, and none is being handled."

      - alert: AskrouteFallingBehind
        expr: |
          max by (job, namespace, topic, partition) (askroute_lag_records) > 1000
          and max by (job, namespace, topic, partition) (deriv(askroute_lag_records[10m])) >= 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The backlog of {{ $labels.topic }} partition {{ $labels.partition }} is not shrinking."

      - alert: AskrouteSlowDecisions
        expr: |
          histogram_quantile(0.99, sum by (job, namespace, le) (rate(askroute_first_decision_seconds_bucket[5m]))) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: More than 1% of questions wait over 5 seconds for their first decision.

      - alert: AskrouteRefusingEvents
        expr: |
          sum by (job, namespace) (rate(askroute_events_total{outcome="refused"}[10m]))
          / sum by (job, namespace) (rate(askroute_events_total{outcome!="forwarded"}[10m])) > 0.1
          and sum by (job, namespace) (increase(askroute_events_total{outcome="refused"}[10m])) >= 10
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of events become dead letters."

      - alert: AskrouteSkippingEvents
        expr: |
          sum by (job, namespace) (rate(askroute_events_total{outcome="skipped"}[30m]))
          / sum by (job, namespace) (rate(askroute_events_total{outcome!="forwarded"}[30m])) > 0.5
          and sum by (job, namespace) (increase(askroute_events_total{outcome="skipped"}[30m])) >= 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of records are skipped."

      - alert: AskrouteAbortingTransactions
        expr: increase(askroute_transactions_total{outcome="aborted"}[10m]) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps aborting transactions."

      - alert: AskrouteReviewBehind
        expr: |
          sum by (job, namespace) (rate(askroute_route_waits_total{outcome!="answered"}[15m]))
            / sum by (job, namespace) (rate(askroute_route_waits_total[15m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of uncertain questions are routed with no second opinion."

      - alert: AskrouteModelBehind
        expr: |
          askroute_model_version < on (job, namespace) group_left max by (job, namespace) (askroute_model_version offset 5m)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} decides with an older model than other instances had 5 minutes ago."

      # Every instance holds the same model, hence the max.
      - alert: AskrouteLearningHeldBack
        expr: max by (job, namespace, reason) (askroute_guard_held_back) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The guard keeps what was learned out of decisions: {{ $labels.reason }}."

      - alert: AskrouteSignalsIgnored
        expr: max by (job, namespace, reason) (askroute_guard_signals_ignored) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The guard keeps the social signals out of lessons: {{ $labels.reason }}."

      - alert: AskrouteOneSidedRouting
        expr: |
          sum by (job, namespace, route) (increase(askroute_decisions_total{stage="question"}[6h]))
          / on (job, namespace) group_left ()
          (sum by (job, namespace) (increase(askroute_decisions_total{stage="question"}[6h])) >= 200) > 0.98
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Nearly every new question goes to {{ $labels.route }}."

      - alert: AskrouteStrayRecords
        expr: increase(askroute_stray_records_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Another program has written to the {{ $labels.topic }} topic."

      # Long enough for a rolling change of settings.
      - alert: AskrouteSettingsDiffer
        expr: max by (job, namespace) (askroute_settings_differ) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Instances differ in settings that decide routes.

      - alert: AskrouteClockJumped
        expr: abs(askroute_clock_jump_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps another time than its machine."
