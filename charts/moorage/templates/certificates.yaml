{{- $tls := .Values.estimatorTLS }}
{{- $holders := list }}
{{- range eq $tls.mode "cert-manager" | ternary (include "moorage.programs" . | fromYamlArray) list }}
{{- if include "moorage.certificate" (list $ .) }}{{ $holders = append $holders . }}{{ end }}
{{- end }}
{{- $issuer := $tls.certManager.issuerRef }}
{{- if and $holders (not $issuer) }}
{{- $ca := printf "%s-ca" (include "moorage.fullname" .) }}
{{- $selfSigned := printf "%s-self-signed" (include "moorage.fullname" .) }}
{{- $issuer = dict "name" $ca "kind" "Issuer" }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "moorage.metadata" (list . $selfSigned) | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "moorage.metadata" (list . $ca) | nindent 2 }}
spec:
  isCA: true
  commonName: {{ toJson $ca }}
  secretName: {{ toJson $ca }}
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    {{- /* With the same key, certificates from before and after a renewal trust each other. */}}
    rotationPolicy: Never
  issuerRef:
    name: {{ toJson $selfSigned }}
    kind: Issuer
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "moorage.metadata" (list . $ca) | nindent 2 }}
spec:
  ca:
    secretName: {{ toJson $ca }}
{{- end }}
{{- range $holders }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "moorage.metadata" (list $ .name .selector) | nindent 2 }}
spec:
  secretName: {{ (include "moorage.certificate" (list $ .) | fromYaml).secretName | toJson }}
  commonName: moorage-{{ .component }}
  {{- if .member }}
  {{- $host := printf "%s.%s.svc" .service $.Release.Namespace }}
  dnsNames:
    {{- list (printf "%s.cluster.local" $host) (printf "%s.%s" $host $.Values.clusterDomain) $host | uniq | toYaml | nindent 4 }}
  {{- end }}
  usages:
    - digital signature
    - {{ empty .member | ternary "client auth" "server auth" }}
  duration: {{ toJson $tls.certManager.duration }}
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
