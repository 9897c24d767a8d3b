{{- range include "moorage.programs" . | fromYamlArray }}
{{- $budget := (get $.Values .key).podDisruptionBudget | default dict }}
{{- if include "moorage.hasBudget" (list $ .) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "moorage.metadata" (list $ .name .selector) | nindent 2 }}
spec:
  {{- if not (kindIs "invalid" $budget.minAvailable) }}
  minAvailable: {{ toJson $budget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ kindIs "invalid" $budget.maxUnavailable | ternary 1 $budget.maxUnavailable | toJson }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- toYaml .selector | nindent 6 }}
{{- end }}
{{- end }}
