apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: fieldguard
  namespace: fieldguard-system
  labels:
    app.kubernetes.io/name: fieldguard
spec:
  groups:
    - name: fieldguard
      rules:
        - alert: FieldguardDown
          expr: absent(fieldguard_ready == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No fieldguard replica is ready, or none is scraped.
        - alert: FieldguardReplicaNotReady
          expr: fieldguard_ready == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A fieldguard replica is not ready. Its /readyz says why.
        - alert: FieldguardReviewErrors
          expr: sum(rate(fieldguard_reviews_total{result="error"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: fieldguard fails on reviews, so the failure policy decides them. Its log says where.
        - alert: FieldguardShedding
          expr: sum by (reason) (rate(fieldguard_reviews_shed_total[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: fieldguard gives up on reviews ({{ $labels.reason }}), so the failure policy decides them.
        - alert: FieldguardLogLinesDropped
          expr: sum(rate(fieldguard_log_lines_dropped_total[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: fieldguard's standard output is not read fast enough, so its log lacks lines.
        - alert: FieldguardSlow
          expr: histogram_quantile(0.99, sum by (le) (rate(fieldguard_review_duration_seconds_bucket[5m]))) > 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Over 1% of fieldguard's reviews take more than a second. The API server waits five.
        - alert: FieldguardPolicyInvalid
          expr: min(fieldguard_policy_valid) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The policy in the ConfigMap fieldguard is refused. `fieldguard status` says what holds instead.
        - alert: FieldguardPoliciesDiffer
          expr: count(count by (digest) (fieldguard_policy_info)) > 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: fieldguard's replicas answer by different policies.
        - alert: FieldguardPaused
          expr: max(fieldguard_paused) == 1
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: fieldguard's off switch is still on, so its protect rules only audit.
        - alert: FieldguardCertificateExpiring
          # The gauge is 0 until there is a certificate.
          expr: (fieldguard_certificate_expiry_timestamp_seconds > 0) - time() < 3 * 86400
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A fieldguard replica serves a certificate with less than three days left.
        - alert: FieldguardLookupsFailing
          expr: sum by (result) (rate(fieldguard_lookups_total{result=~"forbidden|timeout|error"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: fieldguard cannot read objects that its decisions need ({{ $labels.result }}).
        - alert: FieldguardClusterErrors
          expr: sum by (task) (rate(fieldguard_cluster_errors_total[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: fieldguard's background task {{ $labels.task }} keeps failing.
        - alert: FieldguardRegistrationContested
          expr: sum(increase(fieldguard_registration_writes_total[10m])) > 20
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Something keeps undoing fieldguard's webhook configuration.
        - alert: FieldguardFight
          expr: max(fieldguard_fights) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Programs keep overwriting one field in turn. `fieldguard report --fights` names them.
        - alert: FieldguardFollowerBehind
          expr: max(fieldguard_follower_oldest_item_age_seconds) > 600
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Children have waited over ten minutes for fieldguard's follower. Its log says why.
        - alert: FieldguardFollowerErrors
          expr: sum by (task) (rate(fieldguard_follower_errors_total[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The follower's task {{ $labels.task }} keeps failing. `fieldguard status` names any right that it lacks.
    # Only the API server knows of calls that never arrive.
    - name: fieldguard-api-server
      rules:
        - alert: FieldguardBlockingWrites
          expr: >-
            sum by (name) (rate(apiserver_admission_webhook_rejection_count{name=~".+[.]fieldguard[.]io",
            error_type="calling_webhook_error"}[5m])) > 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: Writes fail because the API server gets no answer from {{ $labels.name }}.
        - alert: FieldguardFailingOpen
          expr: sum by (name) (rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]fieldguard[.]io"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Writes pass unchecked because the API server gets no answer from {{ $labels.name }}.
        - alert: FieldguardFilterErrors
          expr: >-
            sum by (name) (rate(apiserver_admission_match_condition_evaluation_errors_total{name=~".+[.]fieldguard[.]io"}[5m]))
            > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The API server cannot evaluate the match condition of {{ $labels.name }}.
