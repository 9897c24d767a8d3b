{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "moorage.metadata" (list . (include "moorage.fullname" .) $monitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      moorage/instance: {{ include "moorage.instance" . | toJson }}
  endpoints:
    - port: metrics
      interval: {{ toJson $monitor.interval }}
{{- end }}
