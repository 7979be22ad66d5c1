{{- if and (include "fedquota.runsPods" .) .Values.networkPolicy.enabled }}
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
      from: {{ toJson .Values.networkPolicy.webhookFrom }}
    - ports: [{port: metrics}]
      from: {{ toJson .Values.networkPolicy.metricsFrom }}
{{- end }}
