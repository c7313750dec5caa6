groups:
  - name: vaeserve
    rules:
      # Of rows like the held-out ones, at most 1% have a p_value of 0.01 or less.
      - alert: VaeserveDrift
        expr: >
          sum by (job) (increase(vaeserve_scored_rows_total{le="0.01"}[30m]))
            / sum by (job) (increase(vaeserve_scored_rows_total{le="1.0"}[30m])) > 0.05
          and sum by (job) (increase(vaeserve_scored_rows_total{le="1.0"}[30m])) > 500
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of scored rows are unusual, where 1% should be."

      - alert: VaeserveOverloaded
        expr: >
          sum by (job) (rate(vaeserve_requests_total{route!~"/health|/healthz|/readyz", status="503"}[5m]))
            / sum by (job) (rate(vaeserve_requests_total{route!~"/health|/healthz|/readyz"}[5m])) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests are turned away. Add replicas."

      - alert: VaeserveQueueing
        expr: avg_over_time(vaeserve_queue_depth[5m]) > 128
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The queue stays over a quarter of its default bound.

      - alert: VaeserveReloadRefused
        expr: increase(vaeserve_reloads_total{outcome="refused"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A new bundle was refused and the old one serves on. The log has the cause.
