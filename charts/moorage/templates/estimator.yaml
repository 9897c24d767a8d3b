{{- range include "moorage.programs" . | fromYamlArray }}
{{- if eq .component "estimator" }}
---
{{- include "moorage.deployment" (list $ .) }}
{{- end }}
{{- end }}
