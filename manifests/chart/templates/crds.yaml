{{- if and (dig "budgets" "installCrds" true .Values.AsMap) (has .Values.layout (list "standalone" "karmada")) }}
{{- /* As templates, unlike in crds/, they are upgraded too. Those that something else has installed are left to it. */}}
{{- range $text := splitList "\n---\n" (.Files.Get "files/crds.yaml") }}
{{- $crd := fromYaml $text }}
{{- $stored := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := list (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $stored) (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $stored) }}
{{- if or (not $stored) (eq (join "/" $owner) (printf "%s/%s" $.Release.Namespace $.Release.Name)) }}
{{- /* Deleting a CRD would delete every Budget, so neither an uninstall nor a rollback does. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
