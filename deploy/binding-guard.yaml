# Karmada lets a namespace's editors write its ResourceBindings, and so pass a queue's limit or escape preemption.
# This stops them. Apply it to the Karmada API server, which must be Kubernetes 1.30 or later. See docs/permissions.md.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: moorage-binding-guard
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [work.karmada.io]
        apiVersions: ["*"]
        resources: [resourcebindings, resourcebindings/status]
        operations: [CREATE, UPDATE]
  # Whoever may write bindings in all namespaces is exempt: Karmada, Moorage, the garbage collector and administrators.
  matchConditions:
    - name: may-not-patch-everywhere
      expression: "!authorizer.group('work.karmada.io').resource('resourcebindings').check('patch').allowed()"
    - name: may-not-update-everywhere
      expression: "!authorizer.group('work.karmada.io').resource('resourcebindings').check('update').allowed()"
  variables:
    # The binding before and after the write. A new one has a rule of its own, so it is compared with itself.
    - name: before
      expression: "dyn(oldObject == null ? object : oldObject)"
    - name: after
      expression: dyn(object)
    - name: both
      expression: "[variables.before, variables.after]"
    # All of the spec counts: a queue charges by replicas and requests, and requiredBy adds targets.
    - name: fields
      expression: >-
        variables.both.map(side, side.spec.filter(key,
          key != 'rescheduleTriggeredAt' && variables.before.spec[?key] != variables.after.spec[?key]))
    # Karmada's own keys tie a binding to its policy and to its copies in the members.
    - name: annotations
      expression: >-
        variables.both.map(side, side.metadata.?annotations.orValue({}).filter(key,
          key.matches('^(moorage|([^/]+[.])?karmada[.]io)/') &&
          variables.before.metadata.?annotations[?key] != variables.after.metadata.?annotations[?key]))
    - name: labels
      expression: >-
        variables.both.map(side, side.metadata.?labels.orValue({}).filter(key,
          key.matches('^(moorage|([^/]+[.])?karmada[.]io)/') &&
          variables.before.metadata.?labels[?key] != variables.after.metadata.?labels[?key]))
  validations:
    - expression: request.operation != 'CREATE'
      reason: Forbidden
      message: Karmada creates bindings. Create a workload and a PropagationPolicy instead.
    # A write through v1alpha1 erases what that version lacks, such as the priority, and no rule here would see it.
    - expression: request.requestResource.version == 'v1alpha2'
      reason: Forbidden
      message: Write bindings as work.karmada.io/v1alpha2, since another version loses fields.
    - expression: variables.fields == [[], []]
      reason: Forbidden
      messageExpression: >-
        'Only Karmada and its scheduler may change spec.' + (variables.fields[0] + variables.fields[1])[0] +
        '. Edit the workload or its policy instead.'
    - expression: variables.annotations == [[], []]
      reason: Forbidden
      messageExpression: >-
        'Only Karmada and its scheduler may change the annotation ' +
        (variables.annotations[0] + variables.annotations[1])[0] + ' of a binding.'
    - expression: variables.labels == [[], []]
      reason: Forbidden
      messageExpression: >-
        'Only Karmada and its scheduler may change the label ' +
        (variables.labels[0] + variables.labels[1])[0] + ' of a binding.'
    # Without its finalizer, a deleted binding would leave its copies running, and no queue would count them.
    - expression: >-
        variables.before.metadata.?finalizers.orValue([]).all(name,
          !name.startsWith('karmada.io/') || name in variables.after.metadata.?finalizers.orValue([]))
      reason: Forbidden
      message: Only Karmada may remove its finalizer from a binding.
    # A Job that is reported as finished, for one, is no longer charged to its queue.
    - expression: variables.before.?status == variables.after.?status
      reason: Forbidden
      message: Only Karmada and its scheduler may change the status of a binding.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: moorage-binding-guard
spec:
  policyName: moorage-binding-guard
  validationActions: [Deny]
