# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="vaeserve", instance="a"}', values: 1x60}
      - {series: 'up{job="vaeserve", instance="restarted"}', values: 1x57 0x2}
      - {series: 'up{job="team/vaeserve", instance="keyless"}', values: 0x60}
      - {series: 'up{job="another", instance="b"}', values: 0x60}
      - {series: 'vaeserve_p_value_bucket{job="calm", le="0.01"}', values: 0+1x60}
      - {series: 'vaeserve_p_value_bucket{job="calm", le="1.0"}', values: 0+100x60}
      - {series: 'vaeserve_p_value_bucket{job="quiet", le="0.01"}', values: 0+1x60}
      - {series: 'vaeserve_p_value_bucket{job="quiet", le="1.0"}', values: 0+2x60}
      - {series: 'vaeserve_p_value_bucket{job="bursts", le="0.01"}', values: 0+4x60}
      - {series: 'vaeserve_p_value_bucket{job="bursts", le="1.0"}', values: 0+30x60}
      - {series: 'vaeserve_window{job="bursts"}', values: 64x60}
      - {series: 'vaeserve_p_value_bucket{job="ill", le="0.01"}', values: 0+20x60}
      - {series: 'vaeserve_p_value_bucket{job="ill", le="1.0"}', values: 0+100x60}
      - {series: 'vaeserve_requests_total{job="calm", route="/elbo", status="200"}', values: 0+90x60}
      - {series: 'vaeserve_requests_total{job="calm", route="/readyz", status="503"}', values: 0+10x60}
      - {series: 'vaeserve_requests_total{job="calm", route="/v2/health/ready", status="503"}', values: 0+10x60}
      - {series: 'vaeserve_requests_total{job="ill", route="/elbo", status="200"}', values: 0+90x60}
      - {series: 'vaeserve_requests_total{job="ill", route="/elbo", status="503"}', values: 0+10x60}
      - {series: 'vaeserve_model_served{job="calm", model="a"}', values: 1x60}
      - {series: 'vaeserve_model_served{job="ill", model="a"}', values: 0x60}
      - {series: 'vaeserve_queue_depth{job="calm"}', values: 3x60}
      - {series: 'vaeserve_queue_depth{job="ill"}', values: 500x60}
      - {series: 'vaeserve_reloads_total{job="calm", outcome="refused"}', values: 1x60}
      - {series: 'vaeserve_reloads_total{job="ill", outcome="refused"}', values: 0x54 1x5}
      - {series: 'vaeserve_column_baseline{job="calm", bundle="m", column="steady", bin="0"}', values: 7000x60}
      - {series: 'vaeserve_column_cells_total{job="calm", bundle="m", column="steady", bin="0"}', values: 0+69x60}
      - {series: 'vaeserve_column_baseline{job="calm", bundle="m", column="steady", bin="1"}', values: 3000x60}
      - {series: 'vaeserve_column_cells_total{job="calm", bundle="m", column="steady", bin="1"}', values: 0+31x60}
      - {series: 'vaeserve_column_baseline{job="calm", bundle="m", column="barely", bin="0"}', values: 70000x60}
      - {series: 'vaeserve_column_cells_total{job="calm", bundle="m", column="barely", bin="0"}', values: 0+6700x60}
      - {series: 'vaeserve_column_baseline{job="calm", bundle="m", column="barely", bin="1"}', values: 30000x60}
      - {series: 'vaeserve_column_cells_total{job="calm", bundle="m", column="barely", bin="1"}', values: 0+3300x60}
      - {series: 'vaeserve_column_baseline{job="quiet", bundle="m", column="few", bin="0"}', values: 7000x60}
      - {series: 'vaeserve_column_cells_total{job="quiet", bundle="m", column="few", bin="0"}', values: 0+0x60}
      - {series: 'vaeserve_column_baseline{job="quiet", bundle="m", column="few", bin="1"}', values: 3000x60}
      - {series: 'vaeserve_column_cells_total{job="quiet", bundle="m", column="few", bin="1"}', values: 0+0.1x60}
      - {series: 'vaeserve_column_baseline{job="quiet", bundle="m", column="idle", bin="0"}', values: 7000x60}
      - {series: 'vaeserve_column_cells_total{job="quiet", bundle="m", column="idle", bin="0"}', values: 0+0x60}
      - {series: 'vaeserve_column_baseline{job="quiet", bundle="m", column="idle", bin="1"}', values: 3000x60}
      - {series: 'vaeserve_column_cells_total{job="quiet", bundle="m", column="idle", bin="1"}', values: 0+0x60}
      - {series: 'vaeserve_column_run{job="calm", bundle="m", column="slow"}', values: 500x60}
      - {series: 'vaeserve_column_baseline{job="calm", bundle="m", column="slow", bin="0"}', values: 7000x60}
      - {series: 'vaeserve_column_cells_total{job="calm", bundle="m", column="slow", bin="0"}', values: 0+100x60}
      - {series: 'vaeserve_column_baseline{job="calm", bundle="m", column="slow", bin="1"}', values: 3000x60}
      - {series: 'vaeserve_column_cells_total{job="calm", bundle="m", column="slow", bin="1"}', values: 0+0x60}
      - {series: 'vaeserve_column_baseline{job="ill", bundle="m", column="sex", bin="0"}', values: 7000x60}
      - {series: 'vaeserve_column_cells_total{job="ill", bundle="m", column="sex", bin="0"}', values: 0+100x60}
      - {series: 'vaeserve_column_baseline{job="ill", bundle="m", column="sex", bin="1"}', values: 3000x60}
      - {series: 'vaeserve_column_cells_total{job="ill", bundle="m", column="sex", bin="1"}', values: 0+0x60}
    promql_expr_test:
      - expr: round(100 * vaeserve:column_shift{job="ill"})
        eval_time: 60m
        exp_samples:
          - {labels: '{job="ill", bundle="m", column="sex"}', value: 30}
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="VaeserveColumnDrift", job="ill"}', value: 1}
          - {labels: '{alertname="VaeserveDrift", job="ill"}', value: 1}
          - {labels: '{alertname="VaeserveModelNotServed", job="ill"}', value: 1}
          - {labels: '{alertname="VaeserveOverloaded", job="ill"}', value: 1}
          - {labels: '{alertname="VaeserveQueueing", job="ill"}', value: 1}
          - {labels: '{alertname="VaeserveReloadRefused", job="ill"}', value: 1}
          - {labels: '{alertname="VaeserveScrapeFailing", job="team/vaeserve"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'up{job="another", instance="b"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="VaeserveAbsent"}', value: 1}
