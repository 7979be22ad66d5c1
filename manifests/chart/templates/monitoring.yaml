{{- define "fedquota.monitoringLabels" -}}
{{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
{{- if include "fedquota.runsPods" . }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
  {{- include "fedquota.monitoringLabels" . }}
spec:
  selector:
    matchLabels:
      {{- include "fedquota.selector" . | nindent 6 }}
  endpoints:
    # A metric's namespace label is the quota's, not the pod's.
    - {port: metrics, honorLabels: true}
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
  name: {{ .Release.Name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fedquota.selector" . | nindent 4 }}
    {{- toYaml (merge dict .Values.monitoring.labels (dict "grafana_dashboard" "1")) | nindent 4 }}
data:
  fedquota.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
