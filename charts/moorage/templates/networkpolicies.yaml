{{- $policy := .Values.networkPolicy }}
{{- $release := dict "podSelector" (dict "matchLabels" (dict "moorage/instance" (include "moorage.instance" .))) }}
{{- range $policy.enabled | ternary (include "moorage.programs" . | fromYamlArray) list }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "moorage.metadata" (list $ .name .selector) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml .selector | nindent 6 }}
  policyTypes:
    - Ingress
    {{- if $policy.egress }}
    - Egress
    {{- end }}
  ingress:
    - ports:
        - port: metrics
      {{- with $policy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- /* For `helm test`. The kubelet's probes are always admitted. */}}
    - ports:
        - port: health
      from:
        {{- list $release | toYaml | nindent 8 }}
    {{- if .member }}
    - ports:
        - port: grpc
      from:
        {{- prepend ($policy.estimatorFrom | default list) $release | toYaml | nindent 8 }}
    {{- end }}
  {{- if $policy.egress }}
  egress:
    - ports:
        - port: 53
          protocol: UDP
        - port: 53
          protocol: TCP
    {{- if not .member }}
    - ports:
        - port: {{ int $.Values.schedulerEstimator.port }}
      to:
        {{- list $release | toYaml | nindent 8 }}
    {{- end }}
    {{- toYaml $policy.egress | nindent 4 }}
  {{- end }}
{{- end }}
