{{/* Renders nothing. Refuses combinations that the schema cannot, each with a sentence that says what to do. */}}
{{- $scheduler := .Values.scheduler }}
{{- $estimator := .Values.schedulerEstimator }}
{{- $tls := .Values.estimatorTLS }}

{{- /* The schema must leave `global` open, for a parent chart's keys. */}}
{{- range $key, $_ := .Chart.IsRoot | ternary (omit .Values.global "imageRegistry" "imagePullSecrets" "commonLabels") dict }}
{{- fail (printf "global.%s is not a value of this chart. Use imageRegistry, imagePullSecrets or commonLabels." $key) }}
{{- end }}

{{- if eq (toString .Values.enabled) "false" }}
{{- fail (printf "enabled is false, but only a parent chart can act on that. Give its dependency the condition %s.enabled, or remove the value." .Chart.Name) }}
{{- end }}

{{- if not (include "moorage.programs" . | fromYamlArray) }}
{{- fail "There is nothing to deploy. Set scheduler.enabled, descheduler.enabled or schedulerEstimator.allMembers.enabled, or list schedulerEstimator.memberClusters." }}
{{- end }}

{{- range $key := list "scheduler" "descheduler" }}
{{- $values := get $.Values $key }}
{{- if and $values.enabled (not $values.dryRun) }}
{{- $election := $values.leaderElection }}
{{- if and (gt (int $values.replicaCount) 1) (not $election.enabled) }}
{{- fail (printf "Several replicas without an election would overwrite each other's work. Set %s.leaderElection.enabled to true, or %s.replicaCount to 1." $key $key) }}
{{- end }}
{{- if and $election.enabled (eq ($election.resourceName | default "") (printf "karmada-%s" $key)) (not (include "moorage.servesDefault" $)) }}
{{- fail (printf "This release does not serve default-scheduler, so holding the Lease karmada-%s would lock Karmada's own %s out. Leave %s.leaderElection.resourceName empty." $key $key $key) }}
{{- end }}
{{- $lease := include "moorage.seconds" $election.leaseDuration | float64 }}
{{- $renew := include "moorage.seconds" $election.renewDeadline | float64 }}
{{- $retry := include "moorage.seconds" $election.retryPeriod | float64 }}
{{- if and $election.enabled (not (and (gt $lease $renew) (gt $renew (mulf $retry 1.2)) (gt $retry 0.0))) }}
{{- fail (printf "In %s.leaderElection, make leaseDuration longer than renewDeadline, renewDeadline more than 1.2 times retryPeriod, and retryPeriod more than 0." $key) }}
{{- end }}
{{- end }}
{{- /* The chart derives Leases, labels and the descheduler's flags from these, so it has to see them. */}}
{{- $owned := dict "leader-elect" (printf "%s.leaderElection.enabled" $key) "dry-run" (printf "%s.dryRun" $key) "scheduler-name" "scheduler.schedulerName" }}
{{- range $values.extraArgs }}
{{- $flag := splitList "=" . | first | replace "_" "-" }}
{{- if and (hasPrefix "--" $flag) (hasKey $owned (trimPrefix "--" $flag)) }}
{{- fail (printf "Take %s out of %s.extraArgs and set %s instead." $flag $key (get $owned (trimPrefix "--" $flag))) }}
{{- end }}
{{- end }}
{{- end }}

{{- $config := $scheduler.config | default dict }}
{{- range $key, $instead := dict "leaderElection" "scheduler.leaderElection" "clientConnection" "scheduler.kubeconfig, kubeAPIQPS and kubeAPIBurst" "estimator" "scheduler.enableSchedulerEstimator, schedulerEstimator and estimatorTLS" }}
{{- if hasKey $config $key }}
{{- fail (printf "The chart's flags would override scheduler.config.%s. Use %s instead." $key $instead) }}
{{- end }}
{{- end }}
{{- if and $scheduler.preset $config.preset (ne (toString $scheduler.preset) (toString $config.preset)) }}
{{- fail (printf "scheduler.preset is %s, but scheduler.config.preset is %s. Set only one." $scheduler.preset $config.preset) }}
{{- end }}
{{- if and (ne $scheduler.schedulerName "default-scheduler") (not (has $scheduler.schedulerName (include "moorage.schedulerNames" . | fromYamlArray))) }}
{{- fail (printf "No profile in scheduler.config is called %s. Name one so, or leave scheduler.schedulerName unset." $scheduler.schedulerName) }}
{{- end }}

{{- range $given := include "moorage.pluginValues" . | fromJsonArray }}
{{- $isListedOn := .isOn }}
{{- range include "moorage.commaList" $scheduler.plugins | splitList "," }}
{{- if eq (trimPrefix "-" .) $given.plugin }}{{ $isListedOn = not (hasPrefix "-" .) }}{{ end }}
{{- end }}
{{- if ne $isListedOn .isOn }}
{{- fail (printf "scheduler.%s and scheduler.plugins disagree on whether %s is on. Take it out of the list, and use scheduler.%s alone." .key .plugin .key) }}
{{- end }}
{{- if and .isOn (has .plugin (include "moorage.commaList" $scheduler.disablePlugins | splitList ",")) }}
{{- fail (printf "scheduler.%s and scheduler.disablePlugins disagree on whether %s is on. Take it out of the list, and use scheduler.%s alone." .key .plugin .key) }}
{{- end }}
{{- range $scheduler.extraArgs }}
{{- if eq (splitList "=" . | first) "--config" }}
{{- fail (printf "--config in scheduler.extraArgs would replace the file that holds scheduler.%s. Keep one." $given.key) }}
{{- end }}
{{- end }}
{{- range $number, $profile := $config.profiles }}
{{- $place := "" }}
{{- range $point, $set := $profile.plugins }}
{{- range concat (($set).enabled | default list) (($set).disabled | default list) }}
{{- if or (eq .name $given.plugin) (and (eq .name "*") $given.isOn (has $point $given.points)) }}
{{- $place = printf "plugins.%s" $point }}
{{- end }}
{{- end }}
{{- end }}
{{- range $profile.pluginConfig }}
{{- if eq .name $given.plugin }}{{ $place = "pluginConfig" }}{{ end }}
{{- end }}
{{- if $place }}
{{- fail (printf "%s is set both in scheduler.%s and in scheduler.config.profiles[%d].%s. Keep one." $given.plugin $given.key $number $place) }}
{{- end }}
{{- end }}
{{- end }}

{{- range $key := list "coolDown" "maxPerRound" }}
{{- if and (get $.Values.descheduler $key) (hasKey (($.Values.descheduler.config).limits | default dict) $key) }}
{{- fail (printf "Set either descheduler.%s or descheduler.config.limits.%s, not both." $key $key) }}
{{- end }}
{{- end }}

{{- with include "moorage.commaList" $scheduler.plugins }}
{{- if not (regexMatch "(^|,)[^-]" .) }}
{{- fail "scheduler.plugins only removes plugins, which would leave none. Start the list with *, or use scheduler.disablePlugins." }}
{{- end }}
{{- end }}
{{- $seen := list }}
{{- range $scheduler.pluginSources }}
{{- if or (ne (list .image .configMap .files | compact | len) 1) (and (not .image) (or .path .pullPolicy)) }}
{{- fail (printf "Give the plugin source %s either an image, with an optional path and pullPolicy, or a configMap, or files." .name) }}
{{- end }}
{{- if gt (values (.files | default dict) | join "" | len) 1048576 }}
{{- fail (printf "The files of the plugin source %s are over the 1 MiB that a ConfigMap holds. Use an image." .name) }}
{{- end }}
{{- if has .name $seen }}
{{- fail (printf "Two entries of scheduler.pluginSources are called %s. Rename one." .name) }}
{{- end }}
{{- $seen = append $seen .name }}
{{- end }}
{{- if and $scheduler.disableSchedulerEstimatorInPullMode (not $scheduler.enableSchedulerEstimator) }}
{{- fail "scheduler.disableSchedulerEstimatorInPullMode does nothing without estimators. Set scheduler.enableSchedulerEstimator too, or neither." }}
{{- end }}

{{- $all := $estimator.allMembers }}
{{- if and (not $all.enabled) (or $all.selectors $all.kubeconfig $all.kubeconfigKey) }}
{{- fail "schedulerEstimator.allMembers has settings, but is off. Set its enabled to true, or remove them." }}
{{- end }}
{{- if and $all.enabled $estimator.memberClusters (not $all.selectors) }}
{{- fail "No client would ask the estimators in schedulerEstimator.memberClusters. Remove them, or leave their members out with allMembers.selectors." }}
{{- end }}
{{- if and $all.enabled (eq .Values.karmada.installMethod "manifests") (not $all.kubeconfig) }}
{{- fail "Installed from its manifests, Karmada's scheduler may not use the cluster proxy. Run deploy/make-kubeconfig fleet-estimator, and name the Secret in schedulerEstimator.allMembers.kubeconfig." }}
{{- end }}
{{- range include "moorage.programs" . | fromYamlArray }}
{{- if and .isFleet (gt (len .service) 63) }}
{{- fail (printf "%s is too long for a Service's name. Choose a shorter name in schedulerEstimator.allMembers.selectors, or a fullnameOverride." .service) }}
{{- end }}
{{- end }}

{{- $seen = list }}
{{- range $estimator.memberClusters }}
{{- if has .clusterName $seen }}
{{- fail (printf "The cluster %s is in schedulerEstimator.memberClusters twice. List it once." .clusterName) }}
{{- end }}
{{- $seen = append $seen .clusterName }}
{{- if kindIs "map" .kubeconfig }}
{{- fail (printf "Credentials do not belong in values. Put the kubeconfig of %s in a Secret, and set its kubeconfig to that Secret's name." .clusterName) }}
{{- end }}
{{- if and .inClusterServiceAccount (or .kubeconfig .kubeconfigKey) }}
{{- fail (printf "Give the cluster %s either a kubeconfig or an inClusterServiceAccount, not both." .clusterName) }}
{{- end }}
{{- $service := printf "%s-%s" $estimator.servicePrefix .clusterName }}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,62}$" $service) }}
{{- fail (printf "%s cannot be a Service's name. Choose a short schedulerEstimator.servicePrefix that starts with a letter." $service) }}
{{- end }}
{{- end }}
{{- if and $estimator.memberClusters $estimator.serviceNamespace (ne $estimator.serviceNamespace .Release.Namespace) }}
{{- fail "The estimators of this release are in its own namespace. Leave schedulerEstimator.serviceNamespace empty." }}
{{- end }}

{{- range $holder := list "scheduler" "descheduler" "estimator" }}
{{- $given := get $tls $holder }}
{{- if and (ne $tls.mode "secrets") (values $given | compact) }}
{{- fail (printf "estimatorTLS.%s is not used with mode %s. Remove it, or set estimatorTLS.mode to secrets." $holder $tls.mode) }}
{{- end }}
{{- if ne (empty $given.certKey) (empty $given.keyKey) }}
{{- fail (printf "A certificate needs its private key. Set both estimatorTLS.%s.certKey and keyKey, or neither." $holder) }}
{{- end }}
{{- range list $given.caKey $given.certKey $given.keyKey | compact }}
{{- if regexMatch "(^|[-_.])ca\\.key$" . }}
{{- fail (printf "%s is a CA's private key, which no pod should mount. In estimatorTLS.%s, name the CA's certificate and a certificate that it signed." . $holder) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and $tls.certManager.issuerRef (ne $tls.mode "cert-manager") }}
{{- fail "estimatorTLS.certManager.issuerRef is not used. Set estimatorTLS.mode to cert-manager, or remove it." }}
{{- end }}
{{- $usesOwnCA := and (eq $tls.mode "cert-manager") (not $tls.certManager.issuerRef) (or $tls.mutual (not $tls.insecureSkipVerify)) }}
{{- /* Under another prefix they are another release's, which may have this release's CA as its issuer. */}}
{{- if and $usesOwnCA (include "moorage.asksOthersEstimators" .) (eq $estimator.servicePrefix "karmada-scheduler-estimator") }}
{{- fail "With estimatorTLS.mode cert-manager this release makes a new CA, which Karmada's estimators do not trust. Use mode secrets, give estimatorTLS.certManager.issuerRef an issuer of their CA, or set schedulerEstimator.allMembers.enabled." }}
{{- end }}
{{- if and $tls.insecureSkipVerify (eq $tls.mode "none") }}
{{- fail "estimatorTLS.insecureSkipVerify makes clients use TLS, which mode none turns off. Choose one." }}
{{- end }}

{{- range $key := list "scheduler" "descheduler" "schedulerEstimator" }}
{{- $values := get $.Values $key }}
{{- if regexMatch "(^|/)karmada/karmada-(scheduler|descheduler|scheduler-estimator)$" $values.image.repository }}
{{- fail (printf "%s.image.repository is %s, Karmada's own image. These look like the values of Karmada's chart: remove image and labels, and see docs/install.md for the rest, or run moorage doctor." $key $values.image.repository) }}
{{- end }}
{{- $containers := list (eq $key "schedulerEstimator" | ternary "estimator" $key) }}
{{- range ne $key "schedulerEstimator" | ternary $scheduler.pluginSources list }}
{{- if .image }}{{ $containers = append $containers (printf "plugin-%s" .name) }}{{ end }}
{{- end }}
{{- range concat ($values.extraInitContainers | default list) ($values.extraContainers | default list) }}
{{- if has .name $containers }}
{{- fail (printf "The pods of %s already have a container called %s. Rename the extra one." $key .name) }}
{{- end }}
{{- $containers = append $containers .name }}
{{- end }}
{{- $budget := $values.podDisruptionBudget | default dict }}
{{- if not (or (kindIs "invalid" $budget.minAvailable) (kindIs "invalid" $budget.maxUnavailable)) }}
{{- fail (printf "Set either minAvailable or maxUnavailable in %s.podDisruptionBudget, not both." $key) }}
{{- end }}
{{- $ports := list (int $values.metricsPort) (int $values.healthPort) (int $values.port) }}
{{- if ne (len (uniq $ports)) 3 }}
{{- fail (printf "Give each port of %s a number of its own." $key) }}
{{- end }}
{{- range $label, $_ := merge dict ($values.labels | default dict) ($values.podLabels | default dict) ($.Values.global.commonLabels | default dict) }}
{{- if hasPrefix "moorage/" $label }}
{{- fail (printf "The label %s is reserved for the chart's selectors. Choose another." $label) }}
{{- end }}
{{- end }}
{{- end }}

{{- $alerts := list }}
{{- range (.Files.Get "files/alerts.yaml" | fromYaml).rules }}
{{- $alerts = append $alerts .alert }}
{{- end }}
{{- range .Values.monitoring.prometheusRule.disabledAlerts }}
{{- if not (has . $alerts) }}
{{- fail (printf "There is no alert %s. Choose from %s." . (join ", " $alerts)) }}
{{- end }}
{{- end }}
