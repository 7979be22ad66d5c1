{{- /* Hooks that put into Karmada's API server what the karmada layout would, and take it out again. */}}

{{- define "fedquota.karmadaNamespace" -}}
{{ dig "namespace" "karmada-system" (.Values.karmada | default dict) }}
{{- end }}

{{- /* karmadactl's, the operator's or that of Karmada's chart. */}}
{{- define "fedquota.adminSecret" -}}
{{- $namespace := include "fedquota.karmadaNamespace" . }}
{{- $found := list (dig "adminSecret" "" (.Values.karmada | default dict)) | compact }}
{{- range $sort := list (list "^karmada-controller-manager-config$" "karmada.config") (list "-admin-config$" "karmada.config") (list "-kubeconfig$" "kubeconfig") }}
{{- if not $found }}
{{- range (lookup "v1" "Secret" $namespace "").items }}
{{- if and (regexMatch (first $sort) .metadata.name) (hasKey (.data | default dict) (last $sort)) }}
{{- $found = append $found .metadata.name }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if not $found }}
{{- fail (printf "no admin kubeconfig of Karmada was found in namespace %s, so the host layout needs kubeconfigSecret, or karmada.namespace and karmada.adminSecret" $namespace) }}
{{- else if gt (len $found) 1 }}
{{- fail (printf "set karmada.adminSecret to one of %s" (join ", " $found)) }}
{{- end }}
{{- first $found }}
{{- end }}

{{- define "fedquota.karmadaObjects" -}}
{{- $there := dict "Values" (set (deepCopy .Values.AsMap) "layout" "karmada") "Release" .Release "Files" .Files -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Namespace | quote }}
  labels: {namespace.karmada.io/skip-auto-propagation: "true"}
{{- if .Values.discoverMembers }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "fedquota.clusterNamespace" . | quote }}
{{- end }}
{{- if dig "installCrds" true (.Values.budgets | default dict) }}
---
{{ .Files.Get "files/crds.yaml" }}
{{- end }}
{{- range list "account" "rbac" "registration" }}
---
{{ include (printf "%s/%s.yaml" $.Template.BasePath .) $there }}
{{- end }}
{{- end }}

{{- define "fedquota.hookMetadata" -}}
name: {{ .root.Release.Name }}-{{ .name | default "setup" }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
{{ include "fedquota.labels" .root }}
annotations:
  helm.sh/hook: {{ .hook | default "pre-install,pre-upgrade,pre-rollback,pre-delete" }}
  helm.sh/hook-weight: {{ ternary "1" "0" (hasKey . "hook") | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if include "fedquota.setsUp" . }}
{{- $namespace := include "fedquota.karmadaNamespace" . }}
{{- $admin := include "fedquota.adminSecret" . }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fedquota.hookMetadata" (dict "root" .) | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fedquota.hookMetadata" (dict "root" .) | nindent 2 }}
data:
  karmada.yaml: {{ include "fedquota.karmadaObjects" . | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fedquota.hookMetadata" (dict "root" .) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ .Release.Name }}-karmada], verbs: [get, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fedquota.hookMetadata" (dict "root" . "name" "setup-admin" "namespace" $namespace) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $admin | quote }}], verbs: [get]}
{{- range $name, $in := dict "setup" .Release.Namespace "setup-admin" $namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fedquota.hookMetadata" (dict "root" $ "name" $name "namespace" $in) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $.Release.Name }}-{{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name }}-setup, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- range $name, $hook := dict "setup" "pre-install,pre-upgrade,pre-rollback" "unregister" "pre-delete" }}
{{- $removes := eq $name "unregister" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fedquota.hookMetadata" (dict "root" $ "name" $name "hook" $hook) | nindent 2 }}
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $.Release.Name }}-setup
      automountServiceAccountToken: true
      {{- include "fedquota.podSettings" $ | nindent 6 }}
      containers:
        - {{ include "fedquota.container" $ | indent 10 | trim }}
          args:
            - setup
            - --admin-secret={{ $namespace }}/{{ $admin }}
            {{- with dig "server" "" ($.Values.karmada | default dict) }}
            - --server={{ . }}
            {{- end }}
            - --filename=/etc/fedquota/setup/karmada.yaml
            - --namespace={{ $.Release.Namespace }}
            - --secret={{ $.Release.Name }}-karmada
            {{- if $removes }}
            - --remove
            - --name={{ $.Values.webhook.name }}
            {{- include "fedquota.memberArgs" $ | trim | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: setup, mountPath: /etc/fedquota/setup, readOnly: true}
            {{- if and $removes $.Values.members }}
            - {name: clusters, mountPath: /etc/fedquota/clusters, readOnly: true}
            {{- end }}
      volumes:
        - name: setup
          configMap: {name: {{ $.Release.Name }}-setup}
        {{- if and $removes $.Values.members }}
        - name: clusters
          projected:
            sources:
              {{- include "fedquota.memberSecrets" $ | trim | nindent 14 }}
        {{- end }}
{{- end }}
{{- end }}
