{{- $settings := .Values.monitoring.prometheusRule }}
{{- if $settings.enabled }}
{{- /* The jobs behind each `needs` of files/alerts.yaml. */}}
{{- $jobs := dict }}
{{- range $program := include "moorage.running" . | fromYamlArray }}
{{- $values := get $.Values .key }}
{{- $traits := dict "any" true (and (eq .component "scheduler") $values.dryRun | ternary "shadow" .component) true
  "elected" (and ($values.leaderElection).enabled (not $values.dryRun))
  "fleet" .isFleet
  "asking" (or (eq .component "descheduler") $values.enableSchedulerEstimator) }}
{{- range $trait, $has := $traits }}
{{- if $has }}{{ $_ := set $jobs $trait (append (get $jobs $trait | default list) $program.service) }}{{ end }}
{{- end }}
{{- end }}
{{- $rounds := include "moorage.seconds" .Values.descheduler.deschedulingInterval | mulf 3 | ceil | max 900 | printf "%ds" }}
{{- $rules := list }}
{{- range (.Files.Get "files/alerts.yaml" | fromYaml).rules }}
{{- if and (hasKey $jobs .needs) (not (has .alert ($settings.disabledAlerts | default list))) }}
{{- $absent := list }}
{{- range get $jobs .needs }}
{{- $absent = append $absent (printf "absent(up{namespace=%q,job=%q})" $.Release.Namespace .) }}
{{- end }}
{{- $matchers := printf "namespace=%q,job=~%q" $.Release.Namespace (get $jobs .needs | join "|") }}
{{- $rules = append $rules (dict "alert" .alert
  "expr" (.expr | replace "$JOBS" $matchers | replace "$ABSENT" (join " or " $absent) | replace "$ROUNDS" $rounds)
  "for" (.for | default "0s" | replace "$ROUNDS" $rounds)
  "labels" (dict "severity" .severity) "annotations" (dict "summary" .summary)) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "moorage.metadata" (list . (include "moorage.fullname" .) $settings.labels) | nindent 2 }}
spec:
  groups:
    - name: moorage
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
