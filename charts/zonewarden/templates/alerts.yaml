{{- if .Values.prometheusRule.enabled }}
{{- $budget := "{{ $labels.namespace }}/{{ $labels.budget }}" }}
{{- $zone := "{{ $labels.zone }}" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "zonewarden.labelledMetadata" (list . "zonewarden" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    - name: zonewarden
      rules:
        - alert: ZonewardenDown
          expr: absent(zonewarden_view_age_seconds)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No Zonewarden replica is serving. Evictions fail where they fail closed, and are unguarded elsewhere.
        - alert: ZonewardenViewStale
          expr: zonewarden_feature_view_age_seconds > 30
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: A Zonewarden replica cannot watch what {{ "{{ $labels.feature }}" }} reads. Its /readyz names the watch.
        - alert: ZonewardenErrors
          expr: sum by (webhook, reason) (rate(zonewarden_decisions_total{reason=~"InternalError|Timeout|LedgerFull"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Zonewarden keeps failing to decide ({{ "{{ $labels.reason }}" }}). Its log gives the cause.
        - alert: ZonewardenNoLeader
          expr: max(zonewarden_leader) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: No Zonewarden replica holds the Lease, so no controller runs. Budgets are still enforced.
        - alert: ZonewardenCertificateExpiring
          expr: min by (certificate) (zonewarden_certificate_expiry_timestamp_seconds) - time() < {{ min 604800 (div (int64 .Values.tls.servingSeconds) 6) }}
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Zonewarden's {{ "{{ $labels.certificate }}" }} certificate is close to expiry and has not been renewed.
        - alert: ZoneDisruptedTooLong
          expr: max by (namespace, budget, zone) (zonewarden_zone_disrupted) == 1
          for: {{ .Values.prometheusRule.disruptedFor }}
          labels: {severity: warning}
          annotations:
            summary: Zone {{ $zone }} of budget {{ $budget }} has not recovered, so other zones cannot be drained.
        - alert: ZonesLostTogether
          expr: max by (namespace, budget) (zonewarden_zones_lost_together) > 0
          labels: {severity: critical}
          annotations:
            summary: Budget {{ $budget }} has more zones down than it allows. Its Events name the pods.
        - alert: ZoneBackstopMissing
          expr: max by (namespace, budget) (zonewarden_backstopped) == 0
          for: {{ .Values.prometheusRule.disruptedFor }}
          labels: {severity: warning}
          annotations:
            summary: Budget {{ $budget }} asks for a backstop and has none. Its Backstopped condition says why.
        - alert: ZoneCheckFailing
          expr: min by (namespace, budget, check) (zonewarden_check_passing) == 0
          for: {{ .Values.prometheusRule.disruptedFor }}
          labels: {severity: warning}
          annotations:
            summary: Check {{ "{{ $labels.check }}" }} of budget {{ $budget }} keeps failing, so no zone can be drained.
        - alert: ZoneLossWouldBreakCopies
          expr: max by (namespace, budget, zone) (zonewarden_zone_groups_at_risk) > 0
          for: {{ .Values.prometheusRule.disruptedFor }}
          labels: {severity: warning}
          annotations:
            summary: Some data of budget {{ $budget }} has too many of its copies in zone {{ $zone }}, and would not survive its loss.
        - alert: ZoneBudgetConditionFalse
          {{- /* The first two, and that reason, have alerts of their own. */}}
          {{- $ignored := concat (list "Backstopped" "ChecksPassing") (.Values.prometheusRule.ignoredConditions | default list) }}
          expr: max by (namespace, budget, condition, reason) (zonewarden_budget_condition_false{condition!~"{{ join "|" $ignored }}", reason!="ZoneLossBreaksGroups"}) == 1
          for: {{ .Values.prometheusRule.disruptedFor }}
          labels: {severity: warning}
          annotations:
            summary: Budget {{ $budget }} is not doing all of its job, since {{ "{{ $labels.condition }}" }} is False ({{ "{{ $labels.reason }}" }}).
        - alert: ZoneBudgetOverridden
          expr: time() - max by (namespace, budget) (zonewarden_last_override_timestamp_seconds) < 900
          labels: {severity: warning}
          annotations:
            summary: An eviction passed regardless of budget {{ $budget }}. Its Events name the pod and the override.
        - alert: ZoneRolloutStalled
          expr: max by (namespace, rollout) (zonewarden_rollout_stalled) == 1
          labels: {severity: warning}
          annotations:
            summary: Rollout {{ "{{ $labels.namespace }}/{{ $labels.rollout }}" }} is past its progress deadline.
        - alert: ZoneWaitingTooLong
          expr: max by (namespace, budget, zone) (zonewarden_zone_waiting_seconds) > 0
          for: {{ .Values.prometheusRule.waitingFor }}
          labels: {severity: warning}
          annotations:
            summary: Budget {{ $budget }} keeps refusing evictions in zone {{ $zone }}, so a drain is stuck.
{{- end }}
