{{- $name := include "fedquota.objectName" . }}
{{- define "fedquota.monitoringLabels" -}}
{{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
{{- if include "fedquota.runsPods" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-metrics-reader
  {{- include "fedquota.objectLabels" . | nindent 2 }}
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-metrics-reader
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $name }}-metrics-reader
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}-metrics-reader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-metrics-reader
  {{- include "fedquota.objectLabels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-metrics-reader}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-metrics-reader, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
  {{- include "fedquota.monitoringLabels" . }}
spec:
  selector:
    matchLabels: {fedquota.io/metrics: {{ $name | quote }}}
  endpoints:
    - port: metrics
      # A metric's namespace label is the quota's, not the pod's.
      honorLabels: true
      scheme: https
      authorization:
        type: Bearer
        credentials: {name: {{ $name }}-metrics-reader, key: token}
      tlsConfig:
        {{- $certManager := eq .Values.certificates.source "cert-manager" }}
        {{- if or $certManager (eq .Values.layout "standalone") }}
        serverName: {{ include "fedquota.serviceHost" . }}
        ca:
          secret: {name: {{ $name }}-{{ ternary "issued" "tls" $certManager }}, key: ca.crt}
        {{- else }}
        # The CA is in Karmada's API server, where Prometheus cannot read it.
        insecureSkipVerify: true
        {{- end }}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
  {{- include "fedquota.monitoringLabels" . }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fedquota.selector" . | nindent 4 }}
    {{- toYaml (merge dict .Values.monitoring.labels (dict "grafana_dashboard" "1")) | nindent 4 }}
data:
  fedquota.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
