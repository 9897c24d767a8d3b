{{- range include "moorage.programs" . | fromYamlArray }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "moorage.metadata" (list $ .service .selector) | nindent 2 }}
spec:
  selector:
    {{- toYaml .selector | nindent 4 }}
  ports:
    {{- range include "moorage.ports" (list $ .) | fromYamlArray }}
    - name: {{ .name }}
      port: {{ int .port }}
      targetPort: {{ .name }}
      {{- /* To a service mesh the name alone would promise plain-text gRPC. */}}
      appProtocol: {{ eq .name "grpc" | ternary "tcp" "http" }}
    {{- end }}
{{- end }}
