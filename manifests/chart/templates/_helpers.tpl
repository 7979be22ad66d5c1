{{/* No template here has a name that `helm create fedquota` would give one, since a parent chart's would replace it. */}}

{{/* Every template that reads a value of this version calls this first, so that the check comes before any other error. */}}
{{- define "fedquota.objectName" -}}
{{- if not (and (hasKey .Values "memberSecrets") (hasKey .Values.webhook "clientNames")) }}
{{- fail "the values lack this chart's defaults, as after --reuse-values, which keeps an earlier chart's less safe ones: upgrade with --reset-then-reuse-values instead" }}
{{- end }}
{{- if .Values.fullnameOverride }}
{{- .Values.fullnameOverride }}
{{- else if .Chart.IsRoot }}
{{- .Release.Name }}
{{- else }}
{{- $name := printf "%s-%s" .Release.Name (.Chart.Name | lower | replace "_" "-") }}
{{- /* A Job's name has at most 63 characters, with its suffix. */}}
{{- gt (len $name) 52 | ternary (printf "%s-%s" (trunc 43 $name) (sha256sum $name | trunc 8)) $name }}
{{- end }}
{{- end }}

{{- define "fedquota.runsPods" -}}
{{- if has .Values.layout (list "standalone" "host") }}true{{ end -}}
{{- end }}

{{- define "fedquota.setsUp" -}}
{{- if and (eq .Values.layout "host") (not .Values.kubeconfigSecret) }}true{{ end -}}
{{- end }}

{{- define "fedquota.holdsQuotas" -}}
{{- if has .Values.layout (list "standalone" "karmada") }}true{{ end -}}
{{- end }}

{{- define "fedquota.hasMemberUrl" -}}
{{- if or .Values.webhook.memberUrl (values .Values.webhook.memberUrls | compact) }}true{{ end -}}
{{- end }}

{{/* Whether the account may write to discovered members. */}}
{{- define "fedquota.guards" -}}
{{- if .Values.discoverMembers }}{{ include "fedquota.hasMemberUrl" . }}{{ end -}}
{{- end }}

{{/* A JSON list of the members that have a URL. It is empty if all have one. */}}
{{- define "fedquota.guardedMembers" -}}
{{- $names := list }}
{{- range $member, $url := .Values.webhook.memberUrls }}
{{- if and $url (not $.Values.webhook.memberUrl) }}{{ $names = append $names $member }}{{ end }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/* Empty leaves it to `serve`, which knows whether the hub has Karmada. */}}
{{- define "fedquota.memberPods" -}}
{{- /* YAML reads an unquoted off as false. */}}
{{- toString .Values.memberPods | replace "false" "off" | default (include "fedquota.hasMemberUrl" . | empty | ternary "" "enforce") }}
{{- end }}

{{/* Whether the hub is a member itself. Where Helm cannot ask the cluster, it is taken to be. */}}
{{- define "fedquota.isPlain" -}}
{{- if and (eq .Values.layout "standalone") (not (.Capabilities.APIVersions.Has "work.karmada.io/v1alpha2")) }}true{{ end -}}
{{- end }}

{{- define "fedquota.selector" -}}
app.kubernetes.io/name: fedquota
app.kubernetes.io/instance: {{ include "fedquota.objectName" . | quote }}
{{- end }}

{{/* Karmada lets no propagation policy take a template that is claimed. */}}
{{- define "fedquota.objectLabels" -}}
labels:
  {{- include "fedquota.selector" . | nindent 2 }}
  {{- if include "fedquota.holdsQuotas" . }}
  resourcetemplate.karmada.io/claimed-by: fedquota
  {{- end }}
{{- end }}

{{/* Argo CD deletes this wave once the pods have gone, so a stopping pod can still empty the registrations. */}}
{{- define "fedquota.outlivesPods" -}}
annotations:
  argocd.argoproj.io/sync-wave: "-1"
{{- end }}

{{- define "fedquota.metadata" -}}
name: {{ include "fedquota.objectName" . | quote }}
namespace: {{ .Release.Namespace | quote }}
{{ include "fedquota.objectLabels" . }}
{{- end }}

{{/*
Takes root, job (setup or unregister) and kind, and optionally suffix and namespace.

Each Job has objects of its own, because Argo CD 3.3.0 does not find pre-delete in a list of hooks. Before 3.3 it
runs no pre-delete hook at all, so the same objects are also its PostDelete hook, which Helm does not see.
*/}}
{{- define "fedquota.hookMetadata" -}}
name: {{ include "fedquota.objectName" .root }}-{{ .job }}{{ .suffix }}
{{- if not (hasPrefix "Cluster" .kind) }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
{{- end }}
{{ include "fedquota.objectLabels" .root }}
annotations:
  {{- if eq .job "setup" }}
  helm.sh/hook: pre-install,pre-upgrade,pre-rollback
  {{- else }}
  helm.sh/hook: pre-delete
  argocd.argoproj.io/hook: PostDelete
  {{- end }}
  helm.sh/hook-weight: {{ eq .kind "Job" | ternary "1" "0" | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- define "fedquota.serviceHost" -}}
{{ include "fedquota.objectName" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* The flags that name the clusters, for `serve` and `unregister`. */}}
{{- define "fedquota.clusterArgs" -}}
{{- if eq .Values.layout "host" }}
- --kubeconfig=/etc/fedquota/clusters/control-plane
{{- end }}
{{- include "fedquota.memberArgs" . }}
{{- end }}

{{- define "fedquota.memberArgs" -}}
{{- if .Values.discoverMembers }}
- --discover-members
{{- end }}
{{- with .Values.memberSecrets.namespace }}
- --member-secrets={{ . }}
{{- end }}
{{- range .Values.memberSecrets.commands }}
- {{ print "--member-secret-command=" . | quote }}
{{- end }}
{{- range .Values.members }}
- --member={{ .name }}=/etc/fedquota/clusters/members/{{ .name }}
{{- end }}
{{- end }}

{{- define "fedquota.hasKubeconfigs" -}}
{{- if or (eq .Values.layout "host") .Values.members }}true{{ end -}}
{{- end }}

{{- define "fedquota.kubeconfigVolume" -}}
- name: clusters
  projected:
    sources:
      {{- if eq .Values.layout "host" }}
      - secret:
          name: {{ .Values.kubeconfigSecret | default (print (include "fedquota.objectName" .) "-karmada") | quote }}
          items: [{key: kubeconfig, path: control-plane}]
      {{- end }}
      {{- with include "fedquota.memberSecrets" . | trim }}
      {{- . | nindent 6 }}
      {{- end }}
{{- end }}

{{- define "fedquota.memberSecrets" -}}
{{- range .Values.members }}
- secret:
    name: {{ .kubeconfigSecret | quote }}
    items: [{key: kubeconfig, path: members/{{ .name }}}]
{{- end }}
{{- end }}

{{- define "fedquota.podSettings" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ toYaml (dict $field .) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "fedquota.container" -}}
name: fedquota
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{- define "fedquota.account" -}}
{kind: ServiceAccount, name: {{ include "fedquota.objectName" . | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{- define "fedquota.subjects" -}}
subjects:
  - {{ include "fedquota.account" . }}
  {{- with .Values.rbac.extraSubjects }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* What fedquota reads in a member. */}}
{{- define "fedquota.followerRules" -}}
# The UID of kube-system tells one API server from another.
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [list]}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [get, list, watch]}
{{- if .Values.rbac.memberPods }}
- {apiGroups: [""], resources: [namespaces, persistentvolumeclaims, pods], verbs: [get, list, watch]}
# Only their metadata is read: to follow a pod or a claim to its workload, and to find its node's Flavors.
{{- $owners := .Files.Get "files/kinds.yaml" | fromYaml }}
{{- $_ := set $owners "" (list "nodes" "replicationcontrollers") }}
{{- $_ := set $owners "cdi.kubevirt.io" (list "datavolumes") }}
{{- $_ := set $owners "serving.knative.dev" (list "configurations" "revisions" "services") }}
{{- range .Values.extraKinds }}
{{- $parts := splitn "." 2 . }}
{{- $_ := set $owners $parts._1 (append (get $owners $parts._1 | default list) $parts._0) }}
{{- end }}
{{- range $group, $resources := $owners }}
- {apiGroups: [{{ $group | quote }}], resources: [{{ join ", " $resources }}], verbs: [get, list]}
{{- end }}
{{- end }}
{{- end }}

{{/* What it writes there, besides its webhook configuration. */}}
{{- define "fedquota.guardRules" -}}
- {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list, create, delete]}
# A probe is an Event that the webhook refuses.
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}

{{/* What it needs there for the workloads that are applied straight to the member. */}}
{{- define "fedquota.directRules" -}}
{{- $kinds := .Files.Get "files/kinds.yaml" | fromYaml }}
{{- range .Values.extraKinds }}
{{- $parts := splitn "." 2 . }}
{{- $_ := set $kinds $parts._1 (append (get $kinds $parts._1 | default list) $parts._0) }}
{{- end }}
{{- $_ := set $kinds "" (list "pods" "replicationcontrollers") }}
{{- $parks := or .Values.rbac.directWorkloads (eq .Values.layout "standalone") -}}
# A patch parks or releases a workload, or takes the gate off a pod.
{{- range $group, $resources := $kinds }}
- {apiGroups: [{{ $group | quote }}], resources: [{{ join ", " $resources }}], verbs: [get, list, watch{{ if $parks }}, patch{{ end }}]}
{{- end }}
- {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
- {apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes, trainingruntimes], verbs: [get, list, watch]}
{{- if $parks }}
# To take room back from a workload that has no field to suspend it by.
- {apiGroups: [""], resources: [pods], verbs: [delete]}
{{- end }}
- {apiGroups: [""], resources: [events], verbs: [patch]}
# To ask whether a user may assign a namespace to a Budget.
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{/* Takes the metadata and the subjects of the Role that reads the members' Secrets. */}}
{{- define "fedquota.secretReader" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- .metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- .metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ (fromYaml .metadata).name | quote }}}
{{ .subjects }}
{{- end }}
