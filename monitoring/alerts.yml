# Prometheus' alert rules for Frazil. GET /api/v1/status gives the cause of most, and docs/monitoring.md explains them.
groups:
  - name: frazil
    rules:
      - alert: FrazilDown
        expr: up{job="frazil"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Check that the server runs, and that Prometheus' token may read the whole catalog.

      - alert: FrazilTableStopped
        expr: max without (state) (frazil_table_state{state="stopped"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} is stopped"
          description: It takes no writes or lookups. The status gives the cause and the remedy.

      # Freshness is an age already, so this needs no "for".
      - alert: FrazilTableStale
        expr: frazil_table_freshness_seconds > 2 * frazil_table_commit_interval_seconds + 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} is {{ $value | humanizeDuration }} behind in the lake"
          description: Engines read old rows. The new ones are safe in the log. The status gives the cause.

      - alert: FrazilCommitsFailing
        expr: max without (kind, severity) (frazil_attention{kind="commits_failing"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Commits of {{ $labels.table }} fail"
          description: Writes will be refused once their buffers are full. Check the warehouse; the status has its error.

      - alert: FrazilWarehouseSilent
        expr: frazil_warehouse_silence_seconds > 15 and on (job, instance) frazil_attention{kind="table_stale"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The warehouse of {{ $labels.instance }} does not answer"
          description: Commits hang, and writes will be refused once their buffers are full. Check the warehouse and the network.

      - alert: FrazilWritesRefused
        expr: rate(frazil_table_refused_writes_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} refuses writes"
          description: Clients get 429 or 503. The status gives the cause.

      - alert: FrazilCompactionBehind
        expr: max without (kind, severity) (frazil_attention{kind=~"compaction_behind|compaction_failing"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Small files pile up in {{ $labels.table }}"
          description: If compaction fails, the status has its error. Otherwise raise frazil.commit-interval, or add cores.

      - alert: FrazilDiskLow
        expr: max without (kind, severity) (frazil_attention{kind="disk_low"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full"
          description: Make room, or lower --log-disk, --hot-disk or frazil.files.grace.

      - alert: FrazilDiskFull
        expr: max without (kind, severity) (frazil_attention{kind="disk_full"})
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} is too full for writes"
          description: Make room. Writes resume by themselves.

      - alert: FrazilMemoryHigh
        expr: frazil_memory_bytes > 1.1 * frazil_memory_limit_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses more than its --memory"
          description: Leave the process more room than --memory, or raise that. /debug/pprof/heap shows what holds it.

      - alert: FrazilConsumerAtRisk
        expr: max without (kind, severity) (frazil_attention{kind="consumer_at_risk"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A consumer of {{ $labels.table }} is about to miss changes"
          description: Start it or speed it up, or raise --log-disk or frazil.changelog.retention. The status names it.

      - alert: FrazilConsumerTrimmed
        expr: max without (kind, severity) (frazil_attention{kind="consumer_trimmed"})
        labels: {severity: critical}
        annotations:
          summary: "A consumer of {{ $labels.table }} has missed changes"
          description: Start it again from a snapshot. The status names it.

      - alert: FrazilRowsRejected
        expr: max without (kind, severity) (frazil_attention{kind="rows_rejected"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has set rows aside"
          description: The table's route /rejected lists them with their reasons.

      - alert: FrazilTableNotRunning
        expr: max without (state) (frazil_table_state{state=~"paused|recovering"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has been paused or recovering for 15 minutes"
          description: It takes no writes. Resume it, or if it is recovering, check that the warehouse answers.

      - alert: FrazilInternalErrors
        expr: sum without (route, code) (rate(frazil_http_requests_total{code="500"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} answers with internal errors"
          description: Look for "a request failed" in the server's log.
