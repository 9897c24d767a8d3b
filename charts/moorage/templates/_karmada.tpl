{{/* What each way of installing Karmada calls things, and how this release stands to Karmada's own scheduler. */}}

{{/* Takes the root context and a component. */}}
{{- define "moorage.karmadaDefaults" -}}
{{- $root := first . }}
{{- $component := last . }}
{{- $name := $root.Values.karmada.name }}
{{- $found := dict
  "kubeconfig" (printf "karmada-%s-config" $component) "kubeconfigKey" "karmada.config"
  "secretName" "karmada-cert" "caKey" "ca.crt" "certKey" "karmada.crt" "keyKey" "karmada.key"
  "systemNamespace" "karmada-system" "deployment" (printf "karmada-%s" $component) }}
{{- $method := $root.Values.karmada.installMethod }}
{{- if eq $method "helm" }}
{{- $found = mergeOverwrite $found (dict
  "kubeconfig" (printf "%s-kubeconfig" $name) "kubeconfigKey" "kubeconfig"
  "secretName" (printf "%s-cert" $name) "caKey" "server-ca.crt" "deployment" (printf "%s-%s" $name $component)) }}
{{- else if eq $method "karmadactl" }}
{{- $_ := set $found "systemNamespace" $root.Release.Namespace }}
{{- else if eq $method "operator" }}
{{- $prefix := contains "karmada" $name | ternary $name (printf "%s-karmada" $name) }}
{{- $found = mergeOverwrite $found (dict
  "kubeconfig" (printf "%s-%s-config" $prefix $component)
  "secretName" (printf "%s-cert" $prefix) "deployment" (printf "%s-%s" $prefix $component)) }}
{{- else }}
{{- $client := printf "karmada-%s-scheduler-estimator-client-cert" $component }}
{{- $found = mergeOverwrite $found (dict "certKey" "tls.crt" "keyKey" "tls.key"
  "secretName" (eq $component "estimator" | ternary "karmada-scheduler-estimator-cert" $client)) }}
{{- end }}
{{- toYaml $found }}
{{- end }}

{{/* The scheduler names that this release serves, as a list. */}}
{{- define "moorage.schedulerNames" -}}
{{- $scheduler := .Values.scheduler }}
{{- $names := list }}
{{- range ($scheduler.config | default dict).profiles }}
{{- $names = append $names (.schedulerName | default $scheduler.schedulerName | toString) }}
{{- end }}
{{- $names | default (list $scheduler.schedulerName) | toYaml }}
{{- end }}

{{/* Not empty when this release serves the bindings that Karmada's own scheduler would. */}}
{{- define "moorage.servesDefault" -}}
{{- if has "default-scheduler" (include "moorage.schedulerNames" . | fromYamlArray) }}yes{{ end }}
{{- end }}

{{/* Not empty when this release's scheduler replaces Karmada's. */}}
{{- define "moorage.takesOver" -}}
{{- if and .Values.scheduler.enabled (not .Values.scheduler.dryRun) }}{{ include "moorage.servesDefault" . }}{{ end }}
{{- end }}

{{/* Not empty when the scheduler's pods carry the labels of the one that Karmada's operator deploys. */}}
{{- define "moorage.replacesOperatorsPod" -}}
{{- if eq .Values.karmada.installMethod "operator" }}{{ include "moorage.takesOver" . }}{{ end }}
{{- end }}

{{/*
Not empty when a program gets a disruption budget. Takes the root context and a program.
The operator's own budget selects a pod with its labels, and a pod with two budgets cannot be evicted.
*/}}
{{- define "moorage.hasBudget" -}}
{{- $budget := (get (first .).Values (last .).key).podDisruptionBudget | default dict }}
{{- if kindIs "bool" $budget.enabled }}
{{- if $budget.enabled }}yes{{ end }}
{{- else }}
{{- $isBounded := not (and (kindIs "invalid" $budget.minAvailable) (kindIs "invalid" $budget.maxUnavailable)) }}
{{- if or $isBounded (ne (last .).key "scheduler") (not (include "moorage.replacesOperatorsPod" (first .))) }}yes{{ end }}
{{- end }}
{{- end }}

{{/* Not empty when a program of this release asks estimators, and the release deploys none. */}}
{{- define "moorage.asksOthersEstimators" -}}
{{- $asks := or .Values.descheduler.enabled (and .Values.scheduler.enabled .Values.scheduler.enableSchedulerEstimator) }}
{{- $own := or .Values.schedulerEstimator.memberClusters .Values.schedulerEstimator.allMembers.enabled }}
{{- if and $asks (not $own) }}yes{{ end }}
{{- end }}

{{/* The name and namespace of a Lease. Takes the root context and "scheduler" or "descheduler". */}}
{{- define "moorage.lease" -}}
{{- $root := first . }}
{{- $component := last . }}
{{- $election := (get $root.Values $component).leaderElection }}
{{- $name := printf "karmada-%s" $component }}
{{- if not (include "moorage.servesDefault" $root) }}
{{- $served := include "moorage.schedulerNames" $root | fromYamlArray | first }}
{{- $safe := regexReplaceAll "[^a-z0-9]+" (lower $served) "-" | trunc 100 | trimAll "-" }}
{{- if ne $safe $served }}
{{- $safe = list $safe (sha256sum $served | trunc 8) | compact | join "-" }}
{{- end }}
{{- $name = printf "moorage-%s-%s" $component $safe }}
{{- end }}
{{- $stock := include "moorage.karmadaDefaults" . | fromYaml }}
{{- dict "name" ($election.resourceName | default $name)
  "namespace" ($election.resourceNamespace | default $root.Values.systemNamespace | default $stock.systemNamespace)
  | toYaml }}
{{- end }}

{{/*
The Secret and keys of a program's certificate, with only the keys that it will read. Empty without TLS.
Takes the root context and a program.
*/}}
{{- define "moorage.certificate" -}}
{{- $root := first . }}
{{- $program := last . }}
{{- $tls := $root.Values.estimatorTLS }}
{{- $used := or (ne $program.component "scheduler") $root.Values.scheduler.enableSchedulerEstimator }}
{{- if and $used (ne $tls.mode "none") }}
{{- $found := dict "secretName" (printf "%s-tls" $program.name) "caKey" "ca.crt" "certKey" "tls.crt" "keyKey" "tls.key" }}
{{- if eq $tls.mode "secrets" }}
{{- $stock := include "moorage.karmadaDefaults" (list $root $program.component) | fromYaml }}
{{- range $key := keys $found }}
{{- $_ := set $found $key (get (get $tls $program.component) $key | default (get $stock $key)) }}
{{- end }}
{{- end }}
{{- if eq $program.component "estimator" }}
{{- if not $tls.mutual }}{{ $found = omit $found "caKey" }}{{ end }}
{{- else }}
{{- if not $tls.mutual }}{{ $found = omit $found "certKey" "keyKey" }}{{ end }}
{{- if $tls.insecureSkipVerify }}{{ $found = omit $found "caKey" }}{{ end }}
{{- end }}
{{- if gt (len $found) 1 }}{{ toYaml $found }}{{ end }}
{{- end }}
{{- end }}

{{/* The Secret and key of a program's kubeconfig. Empty for an estimator that runs inside its member. */}}
{{- define "moorage.kubeconfig" -}}
{{- $root := first . }}
{{- $program := last . }}
{{- $member := $program.member }}
{{- if and $member (not $program.isFleet) }}
{{- $stock := printf "%s-kubeconfig" $member.clusterName }}
{{- if not $member.inClusterServiceAccount }}
{{- dict "secretName" ($member.kubeconfig | default $stock) "key" ($member.kubeconfigKey | default $stock) | toYaml }}
{{- end }}
{{- else }}
{{- $values := $member | default (get $root.Values $program.key) }}
{{- $stock := include "moorage.karmadaDefaults" (list $root (empty $member | ternary $program.component "scheduler")) | fromYaml }}
{{- dict "secretName" ($values.kubeconfig | default $stock.kubeconfig)
  "key" ($values.kubeconfigKey | default $stock.kubeconfigKey) | toYaml }}
{{- end }}
{{- end }}
