{{/*
The scheduler's configuration: scheduler.config, with what queues, queueing, preemption and moves say.
src/moorage/cli/groups/plugin_values.py does the same for --values. Data passes as JSON, which keeps odd strings whole.
*/}}

{{/* Takes a map. Helm leaves a null in place where the chart has no default to remove. */}}
{{- define "moorage.withoutNulls" -}}
{{- $kept := dict }}
{{- range $key, $value := . }}
{{- if kindIs "map" $value }}
{{- $_ := set $kept $key (include "moorage.withoutNulls" $value | fromJson) }}
{{- else if not (kindIs "invalid" $value) }}
{{- $_ := set $kept $key $value }}
{{- end }}
{{- end }}
{{- toJson $kept }}
{{- end }}

{{/* Those of these values that are set, as a list. Each has its key, its plugin and that plugin's points, isOn and args. */}}
{{- define "moorage.pluginValues" -}}
{{- $values := include "moorage.withoutNulls" (pick .Values.scheduler "queues" "queueing" "preemption" "moves") | fromJson }}
{{- $found := list }}
{{- $queues := list }}
{{- range $name, $queue := $values.queues }}
{{- $queues = append $queues (set $queue "name" $name) }}
{{- end }}
{{- if $queues }}
{{- $found = append $found (dict "key" "queues" "plugin" "TenantQueues" "isOn" true
  "points" (list "queueOf" "preFilter" "filter" "preScore" "assign" "postFilter")
  "args" (set ($values.queueing | default dict) "queues" $queues)) }}
{{- else if $values.queueing }}
{{- fail "scheduler.queueing does nothing without scheduler.queues. Add a queue, or remove it." }}
{{- end }}
{{- with $values.preemption }}
{{- if not (hasKey . "enabled") }}
{{- fail "scheduler.preemption has settings, but does not say whether to evict. Set its enabled to true or false." }}
{{- end }}
{{- $found = append $found (dict "key" "preemption" "plugin" "Preemption" "isOn" .enabled
  "points" (list "preFilter" "postFilter") "args" (omit . "enabled")) }}
{{- end }}
{{- with $values.moves }}
{{- $found = append $found (dict "key" "moves" "plugin" "SafeMoves" "isOn" (dig "enabled" true .)
  "points" (list "preFilter") "args" (omit . "enabled")) }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{/* Without apiVersion and kind. An empty map when the scheduler needs no file. */}}
{{- define "moorage.schedulerConfig" -}}
{{- $config := .Values.scheduler.config | default dict | toJson | fromJson }}
{{- range $given := include "moorage.pluginValues" . | fromJsonArray }}
{{- $_ := set $config "profiles" ($config.profiles | default (list dict)) }}
{{- range $profile := $config.profiles }}
{{- $plugins := $profile.plugins | default dict }}
{{- $everywhere := $plugins.multiPoint | default dict }}
{{- $side := $given.isOn | ternary "enabled" "disabled" }}
{{- $_ := set $everywhere $side (append (get $everywhere $side | default list) (dict "name" $given.plugin)) }}
{{- $_ := set $profile "plugins" (set $plugins "multiPoint" $everywhere) }}
{{- if and $given.isOn $given.args }}
{{- $_ := set $profile "pluginConfig" (append ($profile.pluginConfig | default list) (dict "name" $given.plugin "args" $given.args)) }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $config }}
{{- end }}
