{{- $name := include "fedquota.objectName" . }}
{{- if and .Values.budgets.installCrds (include "fedquota.holdsQuotas" .) }}
{{- /* As templates, unlike in crds/, they are upgraded too. Those that something else has installed are left to it. */}}
{{- range $text := splitList "\n---\n" (.Files.Get "files/crds.yaml") }}
{{- $crd := fromYaml $text }}
{{- $stored := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := list (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $stored) (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $stored) }}
{{- if or (not $stored) (eq (join "/" $owner) (printf "%s/%s" $.Release.Namespace $.Release.Name)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
