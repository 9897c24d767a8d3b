{{/*
Each program's flags, as a YAML list. Every template here takes the root context and a program.
Whatever may hold a user's text goes through toJson, and so do numbers, which Helm would print as 1e+06.
*/}}

{{- define "moorage.args" -}}
{{- $root := first . }}
{{- $program := last . }}
{{- $values := get $root.Values $program.key }}
{{- if include "moorage.kubeconfig" . }}
- --kubeconfig=/etc/moorage/kubeconfig/kubeconfig
{{- end }}
{{- if not (kindIs "invalid" $values.kubeAPIQPS) }}
- --kube-api-qps={{ toJson $values.kubeAPIQPS }}
{{- end }}
- --kube-api-burst={{ toJson $values.kubeAPIBurst }}
{{- /* In brackets, $(POD_IP) may turn out to be of either family. */}}
{{- $host := empty $values.bindAddress | ternary "" (printf "[%s]" $values.bindAddress) }}
- {{ printf "--metrics-bind-address=%s:%d" $host (int $values.metricsPort) | toJson }}
- {{ printf "--health-probe-bind-address=%s:%d" $host (int $values.healthPort) | toJson }}
- --logging-format={{ $values.loggingFormat }}
- --v={{ toJson $values.logVerbosity }}
{{- include (printf "moorage.args.%s" $program.component) . }}
{{- range concat ($values.extraArgs | default list) (($program.member).extraArgs | default list) }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "moorage.args.scheduler" -}}
{{- $values := (first .).Values.scheduler }}
{{- if include "moorage.schedulerConfig" (first .) | fromJson }}
- --config=/etc/moorage/config/scheduler.yaml
{{- end }}
{{- include "moorage.args.decision" . }}
{{- include "moorage.args.election" . }}
{{- if ne (toString $values.settleWindow) "0s" }}
- --settle-window={{ $values.settleWindow }}
{{- end }}
{{- if $values.enableSchedulerEstimator }}
- --enable-scheduler-estimator=true
{{- if $values.disableSchedulerEstimatorInPullMode }}
- --disable-scheduler-estimator-in-pull-mode=true
{{- end }}
{{- include "moorage.args.estimatorClient" . }}
{{- end }}
{{- end }}

{{- define "moorage.args.descheduler" -}}
{{- $root := first . }}
{{- $values := $root.Values.descheduler }}
- --descheduling-interval={{ $values.deschedulingInterval }}
- --unschedulable-threshold={{ $values.unschedulableThreshold }}
{{- with include "moorage.commaList" $values.additionalKinds }}
- {{ printf "--additional-kinds=%s" . | toJson }}
{{- end }}
{{- with $values.coolDown }}
- --cool-down={{ . }}
{{- end }}
{{- with $values.maxPerRound }}
- --max-per-round={{ toJson . }}
{{- end }}
{{- if $values.config }}
- --config=/etc/moorage/config/descheduler.yaml
{{- end }}
{{- if include "moorage.schedulerConfig" $root | fromJson }}
- --scheduler-config=/etc/moorage/config/scheduler.yaml
{{- end }}
{{- include "moorage.args.decision" . }}
{{- include "moorage.args.election" . }}
{{- include "moorage.args.estimatorClient" . }}
{{- end }}

{{- define "moorage.args.estimator" -}}
{{- $values := (first .).Values.schedulerEstimator }}
{{- $member := (last .).member }}
{{- if (last .).isFleet }}
- --all-members=true
{{- with $member.clusterSelector }}
- {{ printf "--cluster-selector=%s" . | replace "$" "$$" | toJson }}
{{- end }}
- --max-member-objects={{ int $member.maxMemberObjects }}
{{- else }}
- {{ printf "--cluster-name=%s" $member.clusterName | toJson }}
{{- end }}
- --server-port={{ toJson $values.port }}
{{- with $values.bindAddress }}
- {{ printf "--bind-address=%s" . | toJson }}
{{- end }}
{{- include "moorage.args.gates" $values.featureGates }}
{{- $certificate := include "moorage.certificate" . | fromYaml }}
{{- if $certificate.certKey }}
- --grpc-auth-cert-file=/etc/moorage/tls/tls.crt
- --grpc-auth-key-file=/etc/moorage/tls/tls.key
{{- end }}
{{- if $certificate.caKey }}
- --grpc-client-ca-file=/etc/moorage/tls/ca.crt
{{- end }}
{{- end }}

{{/* What decides a placement. The descheduler gets the same, to foresee what the scheduler will do with a replica. */}}
{{- define "moorage.args.decision" -}}
{{- $values := (first .).Values.scheduler }}
{{- if has $values.schedulerName (include "moorage.schedulerNames" (first .) | fromYamlArray) }}
- {{ printf "--scheduler-name=%s" $values.schedulerName | replace "$" "$$" | toJson }}
{{- end }}
{{- with $values.preset }}
- --preset={{ . }}
{{- end }}
{{- range $flag, $names := dict "plugins" $values.plugins "disable-plugins" $values.disablePlugins }}
{{- with include "moorage.commaList" $names }}
- {{ printf "--%s=%s" $flag . | replace "$" "$$" | toJson }}
{{- end }}
{{- end }}
{{- range $values.pluginSources }}
- --plugin-dir=/plugins/{{ .name }}
{{- end }}
{{- include "moorage.args.gates" $values.featureGates }}
{{- with include "moorage.karmadaVersion" (first .) }}
- --karmada-version={{ . }}
{{- end }}
{{- if $values.enableEmptyWorkloadPropagation }}
- --enable-empty-workload-propagation=true
{{- end }}
{{- with $values.survive }}
- {{ printf "--survive=%s" . | replace "$" "$$" | toJson }}
{{- end }}
{{- if not (kindIs "invalid" $values.protectPriority) }}
- --protect-priority={{ int64 $values.protectPriority }}
{{- end }}
{{- end }}

{{- define "moorage.args.election" -}}
{{- $values := get (first .).Values (last .).key }}
{{- $election := $values.leaderElection }}
{{- if $values.dryRun }}
- --dry-run=true
{{- end }}
{{- if not (first .).Values.scheduler.history }}
- --history=false
{{- end }}
{{- if and $election.enabled (not $values.dryRun) }}
{{- $lease := include "moorage.lease" (list (first .) (last .).component) | fromYaml }}
- --leader-elect=true
- --leader-elect-resource-name={{ $lease.name }}
- --leader-elect-resource-namespace={{ $lease.namespace }}
- --leader-elect-lease-duration={{ $election.leaseDuration }}
- --leader-elect-renew-deadline={{ $election.renewDeadline }}
- --leader-elect-retry-period={{ $election.retryPeriod }}
{{- else }}
- --leader-elect=false
{{- end }}
{{- end }}

{{- define "moorage.args.estimatorClient" -}}
{{- $root := first . }}
{{- $values := $root.Values.schedulerEstimator }}
- --scheduler-estimator-service-prefix={{ $values.servicePrefix }}
- --scheduler-estimator-service-namespace={{ $values.serviceNamespace | default $root.Release.Namespace }}
- --scheduler-estimator-port={{ toJson $values.port }}
- --scheduler-estimator-timeout={{ $values.timeout }}
{{- range include "moorage.programs" $root | fromYamlArray }}
{{- if .isFleet }}
- --fleet-estimators={{ .service }}.{{ $root.Release.Namespace }}.svc:{{ int $values.port }}
{{- end }}
{{- end }}
{{- $certificate := include "moorage.certificate" . | fromYaml }}
{{- if $certificate.caKey }}
- --scheduler-estimator-ca-file=/etc/moorage/tls/ca.crt
{{- end }}
{{- if $certificate.certKey }}
- --scheduler-estimator-cert-file=/etc/moorage/tls/tls.crt
- --scheduler-estimator-key-file=/etc/moorage/tls/tls.key
{{- end }}
{{- if $root.Values.estimatorTLS.insecureSkipVerify }}
- --insecure-skip-estimator-verify=true
{{- end }}
{{- end }}

{{/* Empty for auto, the programs' default. YAML reads 1.20 as the number 1.2. */}}
{{- define "moorage.karmadaVersion" -}}
{{- $given := .Values.karmada.version }}
{{- if ne (toString $given) "auto" }}
{{- $version := semver (kindIs "string" $given | ternary $given (printf "%.2f" (float64 $given))) }}
{{- $minor := printf "%d.%d" $version.Major $version.Minor }}
{{- if semverCompare "<1.15" $minor }}
{{- fail (printf "karmada.version is %v, but Moorage needs Karmada 1.15 or later." $given) }}
{{- end }}
{{- $minor }}
{{- end }}
{{- end }}

{{/* Takes a map of feature gates. */}}
{{- define "moorage.args.gates" -}}
{{- $entries := list }}
{{- range $name, $on := . }}
{{- $entries = append $entries (printf "%s=%t" $name $on) }}
{{- end }}
{{- with $entries }}
- --feature-gates={{ join "," . }}
{{- end }}
{{- end }}

{{/* Takes a list or a comma string, and returns a comma string without blanks around the names. */}}
{{- define "moorage.commaList" -}}
{{- $names := list }}
{{- range . | default list | join "," | splitList "," }}
{{- $names = append $names (trim .) }}
{{- end }}
{{- compact $names | join "," }}
{{- end }}

{{/* Takes a duration such as 1m30s, and returns its seconds. */}}
{{- define "moorage.seconds" -}}
{{- $units := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 }}
{{- $total := 0.0 }}
{{- range regexFindAll "[0-9.]+[a-z]+" . -1 }}
{{- $total = addf $total (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) }}
{{- end }}
{{- $total }}
{{- end }}
