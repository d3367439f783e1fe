# For promtool test rules: each case has one trouble, and lists every alert that then fires.
rule_files: [../../../conf/prometheus-rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'pgbouncer_pools_client_maxwait_seconds', values: 3+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetClientsWait"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_budget_demand_connections{server="db", instance="a"}', values: 20+0x20}
      - {series: 'pgfleet_budget_demand_connections{server="db", instance="b"}', values: 20+0x20}
      - {series: 'pgfleet_budget_connections{server="db", instance="a"}', values: 30+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetBudgetExhausted"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_budget_fenced', values: 0+0x20}
      - {series: 'pgfleet_budget_used_connections', values: 2+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetNotFenced"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_members_unreachable', values: 1+0x20}
      - {series: 'pgfleet_members_down', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetNodeDown"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_members_unreachable', values: 1+0x20}
      - {series: 'pgfleet_members_down', values: 0+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetNodeUnreachable"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_generation{instance="a"}', values: 4+0x20}
      - {series: 'pgfleet_generation{instance="b"}', values: 5+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetGenerationsDiffer"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_drifting_auth_files', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetUsersDiffer"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_watch_failures', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetFileNotInEffect"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_endpoint_healthy', values: 0+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetEndpointFailing"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_timeouts_total', values: 0+2x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetTimeouts"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_login_failures_total', values: 0+100x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetLoginsFail"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_prepared_plan_errors_total', values: 0+5x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetPlanErrors"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_event_loop_lag_seconds', values: 0.2+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetEventLoopLags"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_log_dropped_lines_total', values: 0+1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetLogLinesDropped"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_disconnects_total{reason="out of memory"}', values: 0+1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetClientsClosedForMemory"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_certificate_expiry_timestamp_seconds{subject="CN=soon"}', values: 1700000+0x20}
      - {series: 'pgfleet_certificate_expiry_timestamp_seconds{subject="CN=late"}', values: 1900000+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetCertificateExpires"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_problems{kind="no_primary"}', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetNoPrimary"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_problems{kind="two_primaries"}', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetTwoPrimaries"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_problems{kind="failed_over"}', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetFailedOver"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_problems{kind="standby"}', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetStandbyUnfit"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_problems{kind="query_limited"}', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetQueryLimited"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_problems{kind="rejoining"}', values: _x12 1 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetNodeRejoins"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_members_missing', values: 2+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetMembersMissing"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_members{job="fleet"}', values: 3+0x5 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetGone"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pgfleet_disconnects_total{reason="out of memory"}', values: _x12 40+0x7}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PgfleetClientsClosedForMemory"}', value: 1}]
