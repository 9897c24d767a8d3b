{{- range include "moorage.programs" . | fromYamlArray }}
{{- if eq .component "scheduler" }}
---
{{- include "moorage.deployment" (list $ .) }}
{{- end }}
{{- end }}
