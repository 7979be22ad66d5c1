{{- /*
Whether a selector of Karmada's namespace matches its API server. It does not if that runs elsewhere or on the node's
network. Where Helm cannot look, a wrong guess would block every write.
*/}}
{{- define "fedquota.selectsApiServer" -}}
{{- $deployments := lookup "apps/v1" "Deployment" .Values.karmada.namespace "" }}
{{- $onNode := list }}
{{- range $deployments.items }}
{{- if and (hasSuffix "-apiserver" .metadata.name) (not (hasSuffix "-aggregated-apiserver" .metadata.name)) }}
{{- $onNode = append $onNode (eq (toString .spec.template.spec.hostNetwork) "true") }}
{{- end }}
{{- end }}
{{- if and $onNode (not (has true $onNode)) }}true{{ end -}}
{{- end }}

{{- $name := include "fedquota.objectName" . }}
{{- if and (include "fedquota.runsPods" .) .Values.networkPolicy.enabled }}
{{- $callers := .Values.networkPolicy.webhookFrom }}
{{- if and (not $callers) (eq .Values.layout "host") (not .Values.webhook.url) (not (include "fedquota.hasMemberUrl" .)) }}
{{- if include "fedquota.selectsApiServer" . }}
{{- $callers = list (dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .Values.karmada.namespace))) }}
{{- end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fedquota.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # Replicas forward reviews to the leader.
    - ports: [{port: webhook}]
      from:
        - podSelector:
            matchLabels:
              {{- include "fedquota.selector" . | nindent 14 }}
    - ports: [{port: webhook}]
      {{- with $callers }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: metrics}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
