# Teaches Karmada five kinds that it has no interpreter for. Apply it to the Karmada API server; see docs/kinds.md.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: moorage-rollout
spec:
  target: {apiVersion: argoproj.io/v1alpha1, kind: Rollout}
  customizations:
    replicaResource:
      luaScript: |
        local kube = require("kube")
        function GetReplicas(rollout)
          local template = rollout.spec.template
          local has_pods = template and template.spec and template.spec.containers
          return rollout.spec.replicas or 1, has_pods and kube.accuratePodRequirements(template) or nil
        end
    replicaRevision:
      luaScript: |
        function ReviseReplica(rollout, replicas)
          rollout.spec.replicas = replicas
          return rollout
        end
    statusReflection:
      luaScript: |
        -- A replica counts as ready once it has been so for minReadySeconds.
        function ReflectStatus(rollout)
          local status = rollout.status or {}
          return {
            replicas = status.replicas or 0,
            updatedReplicas = status.updatedReplicas or 0,
            readyReplicas = status.availableReplicas or 0,
            availableReplicas = status.availableReplicas or 0,
            phase = status.phase,
          }
        end
    statusAggregation:
      luaScript: |
        local worse = { Healthy = 1, Paused = 2, Progressing = 3, Degraded = 4 }
        function AggregateStatus(rollout, members)
          local total = { replicas = 0, updatedReplicas = 0, readyReplicas = 0, availableReplicas = 0 }
          local phase = members and #members > 0 and "Healthy" or "Progressing"
          for _, member in ipairs(members or {}) do
            local status = member.status or {}
            for key, sum in pairs(total) do total[key] = sum + (status[key] or 0) end
            local own = worse[status.phase or ""] and status.phase or "Progressing"
            if worse[own] > worse[phase] then phase = own end
          end
          total.phase = phase
          total.observedGeneration = tostring(rollout.metadata.generation or 0)
          rollout.status = total
          return rollout
        end
    healthInterpretation:
      luaScript: |
        -- A canary that waits at a step is healthy. This kind keeps observedGeneration as text.
        function InterpretHealth(rollout)
          local status = rollout.status or {}
          return tostring(status.observedGeneration) == tostring(rollout.metadata.generation)
            and status.phase ~= "Degraded"
            and (status.availableReplicas or 0) >= (rollout.spec.replicas or 1)
        end
    dependencyInterpretation:
      luaScript: |
        local kube = require("kube")
        function GetDependencies(rollout)
          local namespace, source = rollout.metadata.namespace, rollout.spec.workloadRef
          if source then
            return { { apiVersion = source.apiVersion, kind = source.kind, namespace = namespace, name = source.name } }
          end
          return kube.getPodDependencies(rollout.spec.template, namespace)
        end
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: moorage-leaderworkerset
spec:
  target: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet}
  customizations:
    replicaResource:
      luaScript: |
        -- A replica is a whole group, and requests what its pods do together.
        local kube = require("kube")
        function GetReplicas(set)
          local group = set.spec.leaderWorkerTemplate
          local worker = kube.accuratePodRequirements(group.workerTemplate) or {}
          local leader = group.leaderTemplate and (kube.accuratePodRequirements(group.leaderTemplate) or {}) or worker
          local total = {}
          for pod = 1, group.size or 1 do
            for name, amount in pairs((pod == 1 and leader or worker).resourceRequest or {}) do
              total[name] = total[name] and kube.resourceAdd(total[name], amount) or amount
            end
          end
          worker.resourceRequest = next(total) and total or nil
          return set.spec.replicas or 1, next(worker) and worker or nil
        end
    replicaRevision:
      luaScript: |
        function ReviseReplica(set, replicas)
          set.spec.replicas = replicas
          return set
        end
    statusReflection:
      luaScript: |
        function ReflectStatus(set)
          local status = set.status or {}
          return {
            replicas = status.replicas or 0,
            updatedReplicas = status.updatedReplicas or 0,
            readyReplicas = status.readyReplicas or 0,
          }
        end
    statusAggregation:
      luaScript: |
        function AggregateStatus(set, members)
          local total = { replicas = 0, updatedReplicas = 0, readyReplicas = 0 }
          for _, member in ipairs(members or {}) do
            for key, sum in pairs(total) do total[key] = sum + ((member.status or {})[key] or 0) end
          end
          set.status = total
          return set
        end
    healthInterpretation:
      luaScript: |
        function InterpretHealth(set)
          local status = set.status
          return status ~= nil
            and (status.observedGeneration or set.metadata.generation) == set.metadata.generation
            and (status.readyReplicas or 0) >= (set.spec.replicas or 1)
        end
    dependencyInterpretation:
      luaScript: |
        local kube = require("kube")
        function GetDependencies(set)
          local found, group = {}, set.spec.leaderWorkerTemplate
          for _, template in ipairs({ group.workerTemplate, group.leaderTemplate }) do
            for _, each in ipairs(kube.getPodDependencies(template, set.metadata.namespace) or {}) do
              table.insert(found, each)
            end
          end
          return found
        end
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: moorage-jobset
spec:
  target: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet}
  customizations:
    componentResource:
      luaScript: |
        local kube = require("kube")
        function GetComponents(set)
          local components = {}
          for _, job in ipairs(set.spec.replicatedJobs or {}) do
            local spec = job.template.spec
            local at_once = math.min(spec.parallelism or 1, spec.completions or spec.parallelism or 1)
            table.insert(components, {
              name = job.name,
              replicas = (job.replicas or 1) * at_once,
              replicaRequirements = kube.accuratePodRequirements(spec.template),
            })
          end
          return components
        end
    statusAggregation:
      luaScript: |
        -- It has the status of a copy that has failed, or else of one that still runs, or else of any.
        function AggregateStatus(set, members)
          local rank, chosen = { Completed = 1, Failed = 3 }, nil
          for _, member in ipairs(members or {}) do
            local status = member.status or {}
            if not chosen or (rank[status.terminalState or ""] or 2) > (rank[chosen.terminalState or ""] or 2) then
              chosen = status
            end
          end
          set.status = chosen and next(chosen) and chosen or nil
          return set
        end
    healthInterpretation:
      luaScript: |
        function InterpretHealth(set)
          return set.status ~= nil and set.status.terminalState ~= "Failed"
        end
    dependencyInterpretation:
      luaScript: |
        local kube = require("kube")
        function GetDependencies(set)
          local found = {}
          for _, job in ipairs(set.spec.replicatedJobs or {}) do
            for _, each in ipairs(kube.getPodDependencies(job.template.spec.template, set.metadata.namespace) or {}) do
              table.insert(found, each)
            end
          end
          return found
        end
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: moorage-trainjob
spec:
  target: {apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob}
  customizations:
    componentResource:
      luaScript: |
        -- A script cannot read the runtime, so this is only what the TrainJob itself says.
        local kube = require("kube")
        function GetComponents(job)
          local trainer = job.spec.trainer or {}
          local node = { name = "node", replicas = trainer.numNodes or 1 }
          if trainer.resourcesPerNode and next(trainer.resourcesPerNode) then
            local pod = { containers = { { name = "node", resources = trainer.resourcesPerNode } } }
            node.replicaRequirements = kube.accuratePodRequirements({ spec = pod })
          end
          return { node }
        end
    statusAggregation:
      luaScript: |
        -- It has the status of a copy that has failed, or else of one that still runs, or else of any.
        local function rank(status)
          for _, each in ipairs(status.conditions or {}) do
            if each.status == "True" and each.type == "Failed" then return 3 end
            if each.status == "True" and each.type == "Complete" then return 1 end
          end
          return 2
        end
        function AggregateStatus(job, members)
          local chosen = nil
          for _, member in ipairs(members or {}) do
            local status = member.status or {}
            if not chosen or rank(status) > rank(chosen) then chosen = status end
          end
          job.status = chosen and next(chosen) and chosen or nil
          return job
        end
    healthInterpretation:
      luaScript: |
        function InterpretHealth(job)
          for _, each in ipairs((job.status or {}).conditions or {}) do
            if each.type == "Failed" and each.status == "True" then return false end
          end
          return job.status ~= nil
        end
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: moorage-inferenceservice
spec:
  target: {apiVersion: serving.kserve.io/v1beta1, kind: InferenceService}
  customizations:
    componentResource:
      luaScript: |
        local kube = require("kube")
        local function pod_of(part)
          local containers = {}
          for _, each in ipairs(part.containers or {}) do
            table.insert(containers, { name = each.name, resources = each.resources })
          end
          -- Each framework has its container under a key of its own, such as model.
          for key, each in pairs(part) do
            if type(each) == "table" and each.resources then
              table.insert(containers, { name = key, resources = each.resources })
            end
          end
          return {
            containers = containers,
            nodeSelector = part.nodeSelector,
            tolerations = part.tolerations,
            affinity = part.affinity,
          }
        end
        function GetComponents(service)
          local components = {}
          for _, role in ipairs({ "predictor", "transformer", "explainer" }) do
            local part = service.spec[role]
            if part then
              local pod = pod_of(part)
              table.insert(components, {
                name = role,
                replicas = math.max(1, part.minReplicas or 1),
                replicaRequirements = #pod.containers > 0 and kube.accuratePodRequirements({ spec = pod }) or nil,
              })
            end
          end
          return components
        end
    statusAggregation:
      luaScript: |
        -- It has the status of a copy that is not ready, or else of any.
        local function is_ready(status)
          for _, each in ipairs(status.conditions or {}) do
            if each.type == "Ready" then return each.status == "True" end
          end
          return false
        end
        function AggregateStatus(service, members)
          local chosen = nil
          for _, member in ipairs(members or {}) do
            if not chosen or is_ready(chosen) then chosen = member.status or {} end
          end
          service.status = chosen and next(chosen) and chosen or nil
          return service
        end
    healthInterpretation:
      luaScript: |
        function InterpretHealth(service)
          for _, each in ipairs((service.status or {}).conditions or {}) do
            if each.type == "Ready" then return each.status == "True" end
          end
          return false
        end
