{{- range include "moorage.programs" . | fromYamlArray }}
{{- if eq .component "descheduler" }}
---
{{- include "moorage.deployment" (list $ .) }}
{{- end }}
{{- end }}
