{{- /* Only a string is a template, so that the braces in an ExternalSecret or an alert rule stay text. */}}
{{- range $at, $object := .Values.extraObjects }}
---
{{ if kindIs "string" $object }}{{ tpl $object $ }}{{ else }}{{ toYaml $object }}{{ end }}
{{- /* Helm would trim blank lines at the end of the last value. */}}
# End of extraObjects[{{ $at }}]
{{- end }}
