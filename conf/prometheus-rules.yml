# Alerts for /metrics, scraped from every node. With several fleets in one Prometheus, give each its own job.
groups:
  - name: pgfleet
    rules:
      - alert: PgfleetClientsWait
        expr: pgbouncer_pools_client_maxwait_seconds > 1
        for: 2m
        annotations:
          summary: "Clients of {{ $labels.database }} wait over a second. SHOW FLEET VITALS says for what."
      - alert: PgfleetBudgetExhausted
        expr: sum by (job, server) (pgfleet_budget_demand_connections) > max by (job, server) (pgfleet_budget_connections > 0)
        for: 10m
        annotations:
          summary: "The fleet wants more connections to {{ $labels.server }} than its budget."
      - alert: PgfleetNotFenced
        expr: pgfleet_budget_fenced == 0 and pgfleet_budget_used_connections > 0
        for: 2m
        annotations:
          summary: "PostgreSQL does not enforce the budget of {{ $labels.server }}. Check the health login."
      - alert: PgfleetNodeDown
        expr: pgfleet_members_down > 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} knows of a dead node. See SHOW FLEET NODES; start it, or FLEET EVICT it."
      - alert: PgfleetNodeUnreachable
        expr: pgfleet_members_unreachable > 0 unless pgfleet_members_unreachable == pgfleet_members_down
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} does not hear every node. See SHOW FLEET NODES."
      - alert: PgfleetGenerationsDiffer
        expr: max by (job) (pgfleet_generation) != min by (job) (pgfleet_generation)
        for: 2m
        annotations:
          summary: "Nodes run different configurations. See SHOW FLEET HISTORY."
      - alert: PgfleetUsersDiffer
        expr: pgfleet_drifting_auth_files > 0
        for: 10m
        annotations:
          summary: "The user or HBA files of {{ $labels.instance }} differ from another node's. See SHOW FLEET WARNINGS."
      - alert: PgfleetFileNotInEffect
        expr: pgfleet_watch_failures > 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} could not apply a changed file. See SHOW WARNINGS."
      - alert: PgfleetEndpointFailing
        expr: pgfleet_endpoint_healthy == 0
        for: 1m
        annotations:
          summary: "The health check of {{ $labels.addr }} fails."
      - alert: PgfleetNoPrimary
        expr: pgfleet_problems{kind=~"no_primary|no_standby"} > 0
        for: 30s
        annotations:
          summary: "A database of {{ $labels.instance }} has no server of the role that it needs. See SHOW FLEET PROBLEMS."
      - alert: PgfleetTwoPrimaries
        expr: pgfleet_problems{kind="two_primaries"} > 0
        for: 30s
        annotations:
          summary: "Two servers of one database are writable. SHOW FLEET PROBLEMS says which one is used."
      - alert: PgfleetFailedOver
        expr: pgfleet_problems{kind="failed_over"} > 0
        annotations:
          summary: "A database has failed over, and its old primary is down. See SHOW FLEET PROBLEMS."
      - alert: PgfleetStandbyUnfit
        expr: pgfleet_problems{kind="standby"} > 0
        for: 2m
        annotations:
          summary: "A standby is far behind, or gets no reads. See SHOW FLEET ENDPOINTS."
      - alert: PgfleetQueryLimited
        expr: pgfleet_problems{kind="query_limited"} > 0
        for: 10m
        annotations:
          summary: "A statement is still limited on {{ $labels.instance }}. See SHOW FLEET LIMITS."
      - alert: PgfleetNodeRejoins
        expr: max_over_time(pgfleet_problems{kind="rejoining"}[5m]) > 0
        annotations:
          summary: "{{ $labels.instance }} stood still or lost its cluster member. Check its CPU and memory."
      - alert: PgfleetMembersMissing
        expr: pgfleet_members_missing > 0
        for: 2m
        annotations:
          summary: "No node runs at some configured addresses. See SHOW FLEET PROBLEMS."
      - alert: PgfleetGone
        expr: max by (job) (max_over_time(pgfleet_members[1d])) unless max by (job) (pgfleet_members)
        for: 1m
        annotations:
          summary: "No node of {{ $labels.job }} answers."
      - alert: PgfleetTimeouts
        expr: increase(pgfleet_timeouts_total[5m]) > 5
        annotations:
          summary: "Timeouts close connections on {{ $labels.instance }}. See SHOW DISCONNECTS."
      - alert: PgfleetLoginsFail
        expr: rate(pgfleet_login_failures_total[5m]) > 1
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} turns away more than one login a second."
      - alert: PgfleetPlanErrors
        expr: increase(pgfleet_prepared_plan_errors_total[5m]) > 10
        annotations:
          summary: "Prepared statements of {{ $labels.database }} fail, as after a schema change."
      - alert: PgfleetEventLoopLags
        expr: avg_over_time(pgfleet_event_loop_lag_seconds[5m]) > 0.05
        for: 5m
        annotations:
          summary: "Tasks wait over 50 ms for event loop {{ $labels.loop }} of {{ $labels.instance }}. Check its CPU."
      - alert: PgfleetLogLinesDropped
        expr: increase(pgfleet_log_dropped_lines_total[5m]) > 0
        annotations:
          summary: "{{ $labels.instance }} drops log lines. Check its disk, and whatever reads its log."
      - alert: PgfleetClientsClosedForMemory
        expr: >-
          increase(pgfleet_disconnects_total{reason="out of memory"}[5m]) > 0
          or (pgfleet_disconnects_total{reason="out of memory"} > 0 unless pgfleet_disconnects_total offset 5m)
        annotations:
          summary: "{{ $labels.instance }} closes clients for want of memory. Its log names them; see SHOW MEM."
      - alert: PgfleetCertificateExpires
        expr: pgfleet_certificate_expiry_timestamp_seconds - time() < 21 * 86400
        for: 10m
        annotations:
          summary: "{{ $labels.subject }} in {{ $labels.setting }} of {{ $labels.instance }} has under 21 days left. See SHOW FLEET CERTIFICATES."
