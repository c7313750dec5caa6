groups:
  - name: vaeserve
    rules:
      # Without these two, a scrape that fails would silence every other alert.
      - alert: VaeserveScrapeFailing
        expr: up{job=~".*vaeserve.*"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. It is down, or Prometheus lacks the API key."

      - alert: VaeserveAbsent
        expr: absent(up{job=~".*vaeserve.*"}) and absent(vaeserve_model_served)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus finds no replica of vaeserve to scrape.

      # Of rows like the held-out ones, at most 1% have a p_value of 0.01 or less. In a series
      # they come in bursts of up to a window, so it also takes more than a few of those.
      - alert: VaeserveDrift
        expr: >
          sum by (job, model) (increase(vaeserve_p_value_bucket{le="0.01"}[30m]))
            / sum by (job, model) (increase(vaeserve_p_value_bucket{le="1.0"}[30m])) > 0.05
          and sum by (job, model) (increase(vaeserve_p_value_bucket{le="1.0"}[30m])) > 500
          unless sum by (job, model) (increase(vaeserve_p_value_bucket{le="0.01"}[30m]))
            < 5 * max by (job, model) (vaeserve_window)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the rows scored by {{ $labels.model }} are unusual, where 1% should be."

      - record: vaeserve:bin_cells:increase30m
        expr: sum by (job, model, bundle, column, bin) (increase(vaeserve_column_cells_total[30m]))
      - record: vaeserve:bin_baseline
        expr: max by (job, model, bundle, column, bin) (vaeserve_column_baseline)
      - record: vaeserve:column_cells:increase30m
        expr: sum without (bin) (vaeserve:bin_cells:increase30m)
      - record: vaeserve:column_baseline
        expr: sum without (bin) (vaeserve:bin_baseline)
      # Only a series has runs. Each cell of a table stands alone.
      - record: vaeserve:column_run
        expr: >
          max by (job, model, bundle, column) (vaeserve_column_run)
            or group without (bin) (vaeserve:bin_baseline)

      # The `shift` of /drift: the share of rows that would have to change bins.
      - record: vaeserve:column_shift
        expr: >
          sum without (bin) (abs(
            vaeserve:bin_cells:increase30m / ignoring (bin) group_left vaeserve:column_cells:increase30m
            - vaeserve:bin_baseline / ignoring (bin) group_left vaeserve:column_baseline
          )) / 2

      # For k bins, n scored cells and N training cells, chance alone gives a shift above
      # sqrt((0.35 k + 10) (1 / n + 1 / N)) about once in a billion (Weissman et al., 2003).
      - alert: VaeserveColumnDrift
        expr: >
          vaeserve:column_shift > 0.05
          and vaeserve:column_shift > sqrt(
            (0.35 * count without (bin) (vaeserve:bin_baseline) + 10)
            * (1 / vaeserve:column_cells:increase30m + 1 / vaeserve:column_baseline)
            * vaeserve:column_run
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Column {{ $labels.column }} of {{ $labels.model }} has shifted by {{ $value | humanizePercentage }} since training."

      - alert: VaeserveOverloaded
        expr: >
          sum by (job) (rate(vaeserve_requests_total{route!~".*(health|ready).*", status="503"}[5m]))
            / sum by (job) (rate(vaeserve_requests_total{route!~".*(health|ready).*"}[5m])) > 0.01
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

      - alert: VaeserveModelNotServed
        expr: vaeserve_model_served == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The model {{ $labels.model }} is not served. GET /models has the cause."
