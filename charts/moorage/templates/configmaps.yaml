{{- range $program := include "moorage.programs" . | fromYamlArray }}
{{- with include "moorage.configFiles" (list $ $program) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorage.metadata" (list $ $program.name $program.selector) | nindent 2 }}
data:
  {{- trim . | nindent 2 }}
{{- end }}
{{- end }}
{{- range or .Values.scheduler.enabled .Values.descheduler.enabled | ternary .Values.scheduler.pluginSources list }}
{{- if .files }}
---
apiVersion: v1
kind: ConfigMap
data:
  {{- /* Before the metadata, since Helm trims the end of a document. */}}
  {{- toYaml .files | nindent 2 }}
metadata:
  {{- include "moorage.metadata" (list $ (include "moorage.pluginConfigMap" (list $ .))) | nindent 2 }}
{{- end }}
{{- end }}
