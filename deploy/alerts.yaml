# Example Prometheus rules. Every web process reports the same figures, hence the max.
groups:
  - name: podfit
    rules:
      - alert: PodfitDown
        expr: absent(up{job="podfit"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: podfit cannot be scraped, so none of its other alerts can fire.
      - alert: PodfitCollectionFailing
        expr: max by (cluster) (podfit_collection_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: podfit cannot collect {{ $labels.cluster }}. The cluster's overview says why.
      - alert: PodfitCollectionUnsteady
        expr: max by (cluster) (increase(podfit_collection_failures_total[1h])) > 10
        labels: {severity: info}
        annotations:
          summary: Collecting {{ $labels.cluster }} keeps failing, so its history may have gaps.
      - alert: PodfitSnapshotStale
        expr: max by (cluster) (podfit_snapshot_age_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The newest snapshot of {{ $labels.cluster }} is {{ $value | humanizeDuration }} old.
      - alert: PodfitProcessingBehind
        expr: max by (cluster) (podfit_processing_lag_seconds) > 120
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: The audit and notifications of {{ $labels.cluster }} are {{ $value | humanizeDuration }} behind.
      - alert: PodfitWorkloadsBlocked
        expr: max by (cluster, namespace, cause) (podfit_blocked_workloads_by_cause) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Workloads in {{ $labels.namespace }} of {{ $labels.cluster }} blocked by {{ $labels.cause }}: {{ $value }}."
      - alert: PodfitWorkloadsStranded
        expr: max by (cluster) (podfit_stranded_workloads) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Workloads in {{ $labels.cluster }} that run now and could not come back: {{ $value }}."
      - alert: PodfitSevereFindings
        expr: max by (cluster, id) (podfit_findings{severity="high", id!="stranded"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The audit of {{ $labels.cluster }} reports {{ $labels.id }}."
