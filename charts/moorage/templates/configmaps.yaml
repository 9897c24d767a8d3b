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
