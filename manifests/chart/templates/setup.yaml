{{- /* Hooks that put into Karmada's API server what the karmada layout would, and take it out again. */}}

{{- /* A JSON list of Secrets, of which the hook takes the first that exists: karmadactl's, the operator's or that of Karmada's chart. */}}
{{- define "fedquota.adminSecrets" -}}
{{- $found := list .Values.karmada.adminSecret | compact }}
{{- if not $found }}
{{- $secrets := lookup "v1" "Secret" .Values.karmada.namespace "" }}
{{- range $sort := list (list "^karmada-controller-manager-config$" "karmada.config") (list "-admin-config$" "karmada.config") (list "-kubeconfig$" "kubeconfig") }}
{{- if not $found }}
{{- range $secrets.items }}
{{- if and (regexMatch (first $sort) .metadata.name) (hasKey (.data | default dict) (last $sort)) }}
{{- $found = append $found .metadata.name }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if not $secrets }}
{{- /* Even an empty list has a kind, so Helm cannot look at all, as under Argo CD. */}}
{{- $found = list "karmada-controller-manager-config" "karmada-admin-config" "karmada-kubeconfig" }}
{{- else if not $found }}
{{- fail (printf "no admin kubeconfig of Karmada was found in namespace %s, so the host layout needs kubeconfigSecret, or karmada.namespace and karmada.adminSecret" .Values.karmada.namespace) }}
{{- else if gt (len $found) 1 }}
{{- fail (printf "set karmada.adminSecret to one of %s" (join ", " $found)) }}
{{- end }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{- /* `fedquota setup` applies these in order, and knows the release by the labels of the last. */}}
{{- define "fedquota.karmadaObjects" -}}
{{- $values := set (deepCopy .Values) "layout" "karmada" }}
{{- $there := dict "Values" $values "Release" .Release "Chart" .Chart "Files" .Files "Capabilities" .Capabilities "ForHook" true -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Namespace | quote }}
  labels: {namespace.karmada.io/skip-auto-propagation: "true"}
{{- if .Values.budgets.installCrds }}
---
{{ .Files.Get "files/crds.yaml" }}
{{- end }}
{{- range list "account" "rbac" "flow-schemas" "members" "registration" }}
---
{{ include (printf "%s/%s.yaml" $.Template.BasePath .) $there }}
{{- end }}
{{- end }}

{{- $name := include "fedquota.objectName" . }}
{{- if include "fedquota.setsUp" . }}
{{- $namespace := .Values.karmada.namespace }}
{{- $admins := include "fedquota.adminSecrets" . | fromJsonArray }}
{{- range $job := list "setup" "unregister" }}
{{- $removes := eq $job "unregister" }}
{{- $hook := dict "root" $ "job" $job }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fedquota.hookMetadata" (set $hook "kind" "ServiceAccount") | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fedquota.hookMetadata" (set $hook "kind" "ConfigMap") | nindent 2 }}
data:
  karmada.yaml: {{ include "fedquota.karmadaObjects" $ | toJson }}
{{- range $suffix, $in := dict "" $.Release.Namespace "-admin" $namespace }}
{{- $role := dict "root" $ "job" $job "suffix" $suffix "namespace" $in }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fedquota.hookMetadata" (set $role "kind" "Role") | nindent 2 }}
rules:
  {{- if $suffix }}
  - {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson $admins }}, verbs: [get]}
  {{- else if $removes }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-karmada], verbs: [get, delete]}
  {{- else }}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-karmada], verbs: [get, update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fedquota.hookMetadata" (set $role "kind" "RoleBinding") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-{{ $job }}{{ $suffix }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-{{ $job }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fedquota.hookMetadata" (set $hook "kind" "Job") | nindent 2 }}
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}-{{ $job }}
      automountServiceAccountToken: true
      {{- include "fedquota.podSettings" $ | nindent 6 }}
      containers:
        - {{ include "fedquota.container" $ | indent 10 | trim }}
          args:
            - setup
            {{- range $admins }}
            - --admin-secret={{ $namespace }}/{{ . }}
            {{- end }}
            {{- with $.Values.karmada.server }}
            - --server={{ . }}
            {{- end }}
            - --filename=/etc/fedquota/setup/karmada.yaml
            - --namespace={{ $.Release.Namespace }}
            - --secret={{ $name }}-karmada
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
          configMap: {name: {{ $name }}-{{ $job }}}
        {{- if and $removes $.Values.members }}
        - name: clusters
          projected:
            sources:
              {{- include "fedquota.memberSecrets" $ | trim | nindent 14 }}
        {{- end }}
{{- end }}
{{- end }}
