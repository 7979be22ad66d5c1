{{- define "fedquota.runsPods" -}}
{{- if has .Values.layout (list "standalone" "host") }}true{{ end -}}
{{- end }}

{{- define "fedquota.setsUp" -}}
{{- if and (eq .Values.layout "host") (not .Values.kubeconfigSecret) }}true{{ end -}}
{{- end }}

{{/* An upgrade with --reuse-values lacks the values that its earlier release did not have, so those have defaults here too. */}}
{{- define "fedquota.clusterNamespace" -}}
{{ dig "clusterNamespace" "karmada-cluster" (.Values.karmada | default dict) }}
{{- end }}

{{- define "fedquota.selector" -}}
app.kubernetes.io/name: fedquota
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fedquota.labels" -}}
labels:
  {{- include "fedquota.selector" . | nindent 2 }}
{{- end }}

{{- define "fedquota.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
{{ include "fedquota.labels" . }}
{{- end }}

{{- define "fedquota.serviceHost" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.svc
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
          name: {{ .Values.kubeconfigSecret | default (print .Release.Name "-karmada") | quote }}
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

{{- define "fedquota.pod" -}}
serviceAccountName: {{ .Release.Name | quote }}
automountServiceAccountToken: {{ eq .Values.layout "standalone" }}
{{ include "fedquota.podSettings" . }}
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

{{- define "fedquota.subjects" -}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
  {{- with .Values.rbac.extraSubjects }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
