{{- $name := include "fedquota.objectName" . }}
{{- if and (include "fedquota.runsPods" .) (eq .Values.certificates.source "cert-manager") }}
{{- if not .Values.certificates.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
spec:
  isCA: true
  commonName: fedquota-ca
  duration: 87600h0m0s
  secretName: {{ $name }}-ca
  # With one key, the old and the renewed CA verify the same certificates, whichever pod sees the change first.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}-issued
  {{- /* As Go prints it, or a copy that cert-manager has written back would differ from the chart's. */}}
  {{- $unit := trunc -1 .Values.certificates.lifetime }}
  duration: {{ trimSuffix $unit .Values.certificates.lifetime | mul (get (dict "s" 1 "m" 60 "h" 3600) $unit) | duration }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ toJson (.Values.certificates.issuerRef | default (dict "name" $name)) }}
  {{- $names := list (include "fedquota.serviceHost" .) }}
  {{- $addresses := list }}
  {{- range concat (list .Values.webhook.url .Values.webhook.memberUrl) (values .Values.webhook.memberUrls | sortAlpha) | compact }}
  {{- $host := (urlParse .).hostname }}
  {{- if regexMatch "^[0-9.]+$|:" $host }}
  {{- $addresses = append $addresses $host }}
  {{- else }}
  {{- $names = append $names $host }}
  {{- end }}
  {{- end }}
  dnsNames: {{ uniq $names | toJson }}
  {{- with $addresses }}
  ipAddresses: {{ uniq . | toJson }}
  {{- end }}
{{- end }}
