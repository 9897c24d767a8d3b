{{/* Names, labels and images. A template that returns structured data returns YAML, for fromYaml. */}}

{{/* The alias that a parent chart gives this one, as part of a name. Empty without one. */}}
{{- define "moorage.alias" -}}
{{- $alias := lower .Chart.Name | replace "_" "-" | trimAll "-" }}
{{- if and (not .Chart.IsRoot) (ne $alias "moorage") }}{{ $alias }}{{ end }}
{{- end }}

{{/* The value of moorage/instance, by which every selector tells this chart's pods from another's. */}}
{{- define "moorage.instance" -}}
{{- include "moorage.shortened" (list 63 (list .Release.Name (include "moorage.alias" .) | compact | join "-")) }}
{{- end }}

{{- define "moorage.fullname" -}}
{{- $derived := include "moorage.instance" . }}
{{- if not (or (include "moorage.alias" .) (contains "moorage" $derived)) }}
{{- $derived = printf "%s-moorage" $derived }}
{{- end }}
{{- /* Leaves room for "-descheduler" in a Service's 63 characters. */}}
{{- include "moorage.shortened" (list 51 (.Values.fullnameOverride | default $derived | replace "." "-")) }}
{{- end }}

{{/* Takes a length and a name. A hash keeps long names apart. */}}
{{- define "moorage.shortened" -}}
{{- $name := last . }}
{{- if gt (len $name) (first .) }}
{{- $name = printf "%s-%s" (trunc (sub (first .) 9 | int) $name | trimSuffix "-" | trimSuffix ".") (sha256sum $name | trunc 8) }}
{{- end }}
{{- $name }}
{{- end }}

{{- define "moorage.serviceAccountName" -}}
{{- $account := .Values.serviceAccount }}
{{- $account.name | default ($account.create | ternary (include "moorage.fullname" .) "default") }}
{{- end }}

{{/*
The labels of an object. Takes the root context, then maps of which the later win.
Selectors use only the moorage/ labels, because Karmada's operator dictates a scheduler's app.kubernetes.io/ ones.
*/}}
{{- define "moorage.labels" -}}
{{- $root := first . }}
{{- $labels := dict
  "app.kubernetes.io/name" "moorage"
  "app.kubernetes.io/instance" $root.Release.Name
  "app.kubernetes.io/version" ($root.Chart.AppVersion | replace "+" "_" | trunc 63)
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-") }}
{{- /* A parent chart's may be numbers or booleans, or be taken back by null. */}}
{{- range $key, $value := $root.Values.global.commonLabels }}
{{- if not (kindIs "invalid" $value) }}
{{- $_ := set $labels $key (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
{{- end }}
{{- range rest . }}
{{- $labels = mergeOverwrite $labels (. | default dict) }}
{{- end }}
{{- toYaml $labels }}
{{- end }}

{{/* An object's metadata. Takes the root context, the name, then maps of labels. */}}
{{- define "moorage.metadata" -}}
name: {{ index . 1 | toJson }}
namespace: {{ (first .).Release.Namespace | toJson }}
labels:
  {{- include "moorage.labels" (prepend (rest (rest .)) (first .)) | nindent 2 }}
{{- end }}

{{/* Takes the root context and an `image` value. */}}
{{- define "moorage.image" -}}
{{- $root := first . }}
{{- $image := last . }}
{{- $registry := $root.Values.global.imageRegistry | default $image.registry | default "" | trimSuffix "/" }}
{{- list $registry $image.repository | compact | join "/" }}:{{ $image.tag | default $root.Chart.AppVersion }}
{{- with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/*
The programs of this release, as a list. Each has its component, its objects' name, its Service's name, its selector,
and the key of its values; an estimator also has its entry of memberClusters, or allMembers with its clusterSelector.
*/}}
{{- define "moorage.programs" -}}
{{- $fullname := include "moorage.fullname" . }}
{{- $instance := include "moorage.instance" . }}
{{- $programs := list }}
{{- range $component := list "scheduler" "descheduler" }}
{{- if (get $.Values $component).enabled }}
{{- $name := printf "%s-%s" $fullname $component }}
{{- $programs = append $programs (dict "component" $component "key" $component "name" $name "service" $name
  "selector" (dict "moorage/instance" $instance "moorage/component" $component)) }}
{{- end }}
{{- end }}
{{- $all := .Values.schedulerEstimator.allMembers }}
{{- range $part, $selector := empty $all.enabled | ternary dict ($all.selectors | default (dict "" "")) }}
{{- $name := list $fullname "fleet" $part | compact | join "-" }}
{{- $programs = append $programs (dict "component" "estimator" "key" "schedulerEstimator" "name" $name "service" $name
  "member" (merge (dict "clusterSelector" $selector) $all) "isFleet" true
  "selector" (dict "moorage/instance" $instance "moorage/component" "estimator" "moorage/fleet" ($part | default "all"))) }}
{{- end }}
{{- range .Values.schedulerEstimator.memberClusters }}
{{- $programs = append $programs (dict "component" "estimator" "key" "schedulerEstimator" "member" .
  "name" (printf "%s-estimator-%s" $fullname .clusterName)
  "service" (printf "%s-%s" $.Values.schedulerEstimator.servicePrefix .clusterName)
  "selector" (dict "moorage/instance" $instance "moorage/component" "estimator" "moorage/cluster" .clusterName)) }}
{{- end }}
{{- toYaml $programs }}
{{- end }}

{{/* Those of the programs that are not scaled to 0. */}}
{{- define "moorage.running" -}}
{{- $running := list }}
{{- range include "moorage.programs" . | fromYamlArray }}
{{- $member := .member | default dict }}
{{- if hasKey $member "replicaCount" | ternary $member.replicaCount (get $.Values .key).replicaCount }}
{{- $running = append $running . }}
{{- end }}
{{- end }}
{{- toYaml $running }}
{{- end }}

{{/* Takes the root context and a plugin source with files. */}}
{{- define "moorage.pluginConfigMap" -}}
{{- printf "%s-plugin-%s" (include "moorage.fullname" (first .)) (last .).name }}
{{- end }}
