{{- if and (include "fedquota.runsPods" .) (eq .Values.certificates.source "cert-manager") }}
{{- if not .Values.certificates.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ .Release.Name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.labels" . | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ .Release.Name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.labels" . | nindent 2 }}
spec:
  isCA: true
  commonName: fedquota-ca
  duration: 87600h
  secretName: {{ .Release.Name }}-ca
  # With one key, the old and the renewed CA verify the same certificates, whichever pod sees the change first.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ .Release.Name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ .Release.Name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
spec:
  secretName: {{ .Release.Name }}-issued
  duration: {{ .Values.certificates.lifetime }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ toJson (.Values.certificates.issuerRef | default (dict "name" .Release.Name)) }}
  {{- $names := list (include "fedquota.serviceHost" .) }}
  {{- $addresses := list }}
  {{- range concat (list .Values.webhook.url .Values.webhook.memberUrl) (values (.Values.webhook.memberUrls | default dict) | sortAlpha) | compact }}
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
