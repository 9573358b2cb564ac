# For each alert: a time or a case in which it must stay quiet, and one in which it must fire.
rule_files: [alerts.yml]

tests:
  - name: the last instance goes down
    interval: 1m
    input_series:
      - { series: 'up{job="askroute", instance="a"}', values: 0x20 }
      - { series: 'up{job="askroute", instance="b"}', values: 1x9 0x10 }
    alert_rule_test:
      - { alertname: AskrouteDown, eval_time: 11m }
      - alertname: AskrouteDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No instance answers, so no question is routed." }

  - name: a crash loop, beside one restart
    interval: 1m
    input_series:
      - { series: 'process_start_time_seconds{job="askroute", instance="a"}', values: 0+60x4 }
      - { series: 'process_start_time_seconds{job="askroute", instance="b"}', values: 0 0 60 60 60 }
    alert_rule_test:
      - alertname: AskrouteRestarting
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, job: askroute, instance: a }
            exp_annotations: { summary: a has restarted 4 times in 30 minutes. }

  - name: one instance loses the broker, and another never restores
    interval: 1m
    input_series:
      - { series: 'askroute_broker_up{job="askroute", instance="a"}', values: 1 0 1 0x20 }
      - { series: 'askroute_ready{job="askroute", instance="a"}', values: 1 0 1 0x20 }
      - { series: 'askroute_broker_up{job="askroute-review", instance="c"}', values: 0x23 }
      - { series: 'askroute_broker_up{instance="b"}', values: 1x23 }
      - { series: 'askroute_ready{instance="b"}', values: 0x23 }
    alert_rule_test:
      - { alertname: AskrouteBrokerUnreachable, eval_time: 1m }
      - alertname: AskrouteBrokerUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, job: askroute, instance: a }
            exp_annotations: { summary: a gets no answer from Kafka. }
      - { alertname: AskrouteNotReady, eval_time: 14m }
      - alertname: AskrouteNotReady
        eval_time: 22m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: "b reaches Kafka, but has not become ready." }

  - name: idle, and then stuck with records waiting
    interval: 1m
    input_series:
      - { series: 'askroute_events_total{instance="a"}', values: 50x30 }
      - { series: 'askroute_lag_records{instance="a", topic="q", partition="0"}', values: 0x19 7x10 }
      - { series: 'askroute_lag_records{instance="b", topic="q", partition="0"}', values: 0x19 7x10 }
    alert_rule_test:
      - { alertname: AskrouteStalled, eval_time: 19m }
      - alertname: AskrouteStalled
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "7 records are waiting, and none is being handled." }

  - name: one backlog grows while a larger one drains
    interval: 1m
    input_series:
      - { series: 'askroute_events_total{instance="a"}', values: 0+10000x30 }
      - { series: 'askroute_lag_records{topic="q", partition="0"}', values: 900000-10000x30 }
      - { series: 'askroute_lag_records{topic="q", partition="1"}', values: 2000+100x30 }
    alert_rule_test:
      - { alertname: AskrouteStalled, eval_time: 30m }
      - alertname: AskrouteFallingBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, topic: q, partition: "1" }
            exp_annotations: { summary: The backlog of q partition 1 is not shrinking. }

  - name: decisions turn slow
    interval: 1m
    input_series:
      - { series: 'askroute_first_decision_seconds_bucket{le="4.096"}', values: 0+100x20 2090+90x20 }
      - { series: 'askroute_first_decision_seconds_bucket{le="8.192"}', values: 0+100x41 }
      - { series: 'askroute_first_decision_seconds_bucket{le="+Inf"}', values: 0+100x41 }
    alert_rule_test:
      - { alertname: AskrouteSlowDecisions, eval_time: 20m }
      - alertname: AskrouteSlowDecisions
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: More than 1% of questions wait over 5 seconds for their first decision. }

  - name: a bad producer release, beside one bad event on a quiet platform
    interval: 1m
    input_series:
      - { series: 'askroute_events_total{namespace="busy", outcome="refused"}', values: 0+90x10 }
      - { series: 'askroute_events_total{namespace="busy", outcome="applied"}', values: 0+10x10 }
      - { series: 'askroute_events_total{namespace="busy", outcome="forwarded"}', values: 0+10x10 }
      - { series: 'askroute_events_total{namespace="quiet", outcome="refused"}', values: 0 1x9 }
    alert_rule_test:
      - alertname: AskrouteRefusingEvents
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical, namespace: busy }
            exp_annotations: { summary: 90% of events become dead letters. }

  - name: a stream of unknown types, beside one with a few and a quiet one
    interval: 1m
    input_series:
      - { series: 'askroute_events_total{namespace="renamed", outcome="skipped"}', values: 0+80x10 }
      - { series: 'askroute_events_total{namespace="renamed", outcome="applied"}', values: 0+20x10 }
      - { series: 'askroute_events_total{namespace="mixed", outcome="skipped"}', values: 0+30x10 }
      - { series: 'askroute_events_total{namespace="mixed", outcome="applied"}', values: 0+70x10 }
      - { series: 'askroute_events_total{namespace="quiet", outcome="skipped"}', values: 0 1x9 }
    alert_rule_test:
      - alertname: AskrouteSkippingEvents
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: renamed }
            exp_annotations: { summary: 80% of records are skipped. }

  - name: steady aborts, beside those of one rebalance
    interval: 1m
    input_series:
      - { series: 'askroute_transactions_total{instance="a", outcome="aborted"}', values: 0+2x20 }
      - { series: 'askroute_transactions_total{instance="b", outcome="aborted"}', values: 0x9 8x10 }
    alert_rule_test:
      - alertname: AskrouteAbortingTransactions
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, outcome: aborted }
            exp_annotations: { summary: a keeps aborting transactions. }

  - name: one instance stops reading lessons, and another trails by a little
    interval: 1m
    input_series:
      - { series: 'askroute_model_version{instance="a"}', values: 10+10x20 }
      - { series: 'askroute_model_version{instance="b"}', values: 5+10x20 }
      - { series: 'askroute_model_version{instance="c"}', values: 10x20 }
    alert_rule_test:
      - alertname: AskrouteModelBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: c }
            exp_annotations: { summary: c decides with an older model than other instances had 5 minutes ago. }

  - name: the guard steps in, and two instances report it
    interval: 1m
    input_series:
      - { series: 'askroute_guard_held_back{instance="a", reason="label_loss"}', values: 1x30 }
      - { series: 'askroute_guard_held_back{instance="b", reason="label_loss"}', values: 1x30 }
      - { series: 'askroute_guard_held_back{instance="a", reason="class_mix"}', values: 0x30 }
      - { series: 'askroute_guard_signals_ignored{instance="a", reason="flipped"}', values: 1x30 }
      - { series: 'askroute_guard_signals_ignored{instance="a", reason="one_sided"}', values: 0x25 1x4 }
    alert_rule_test:
      - alertname: AskrouteLearningHeldBack
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, reason: label_loss }
            exp_annotations: { summary: "The guard keeps what was learned out of decisions: label_loss." }
      - alertname: AskrouteSignalsIgnored
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, reason: flipped }
            exp_annotations: { summary: "The guard keeps the social signals out of lessons: flipped." }

  - name: one route takes everything, beside a mixed and a quiet platform
    interval: 1m
    input_series:
      - { series: 'askroute_decisions_total{namespace="skewed", stage="question", route="users"}', values: 0+10x60 }
      - { series: 'askroute_decisions_total{namespace="skewed", stage="question", route="factual_qa"}', values: 0x60 }
      - { series: 'askroute_decisions_total{namespace="mixed", stage="question", route="users"}', values: 0+10x60 }
      - { series: 'askroute_decisions_total{namespace="mixed", stage="question", route="factual_qa"}', values: 0+1x60 }
      - { series: 'askroute_decisions_total{namespace="quiet", stage="question", route="users"}', values: 0+1x60 }
    alert_rule_test:
      - alertname: AskrouteOneSidedRouting
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: skewed, route: users }
            exp_annotations: { summary: Nearly every new question goes to users. }

  - name: review keeps up, and then stops
    interval: 1m
    input_series:
      - { series: 'askroute_route_waits_total{job="askroute", outcome="answered"}', values: 0+10x30 300x40 }
      - { series: 'askroute_route_waits_total{job="askroute", outcome="skipped"}', values: 0+1x30 40+10x40 }
    alert_rule_test:
      - { alertname: AskrouteReviewBehind, eval_time: 30m }
      - alertname: AskrouteReviewBehind
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: warning, job: askroute }
            exp_annotations: { summary: 100% of uncertain questions are routed with no second opinion. }

  - name: a stray record, settings that differ, and a clock that is set back
    interval: 1m
    input_series:
      - { series: 'askroute_stray_records_total{topic="lessons"}', values: 0x9 1x20 }
      - { series: 'askroute_settings_differ{job="askroute"}', values: 1x5 0 1x23 }
      - { series: 'askroute_clock_jump_seconds{instance="a"}', values: 0 9000 0x7 -9000x20 }
    alert_rule_test:
      - { alertname: AskrouteStrayRecords, eval_time: 9m }
      - { alertname: AskrouteSettingsDiffer, eval_time: 20m }
      - { alertname: AskrouteClockJumped, eval_time: 9m }
      - alertname: AskrouteStrayRecords
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, topic: lessons }
            exp_annotations: { summary: Another program has written to the lessons topic. }
      - alertname: AskrouteSettingsDiffer
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, job: askroute }
            exp_annotations: { summary: Instances differ in settings that decide routes. }
      - alertname: AskrouteClockJumped
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: a keeps another time than its machine. }
