# Each alert's remedy is in docs/monitoring.md. The line protects itself through its health output: these call a person.
groups:
  - name: sortline.figures
    rules:
      - record: line_sensor:sortline_sink_outcomes:rate5m
        expr: sum by (line, sensor) (rate(sortline_sink_outcomes_total[5m]))
      - record: line:sortline_slack_seconds:p01_5m
        expr: histogram_quantile(0.01, sum by (line, le) (rate(sortline_slack_seconds_bucket[5m]))) >= 0

  - name: sortline.alerts
    rules:
      - alert: SortlineProcessDown
        expr: up{job="sortline"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.line }}: {{ $labels.process }} is down"

      # systemd restarts a process in seconds, which the alert above would not see.
      - alert: SortlineProcessRestarting
        expr: resets(process_cpu_seconds_total{job="sortline"}[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.line }}: {{ $labels.process }} keeps restarting"

      - alert: SortlineNotSorting
        expr: avg_over_time(sortline_healthy[1m]) < 0.8
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.line }}: the health output is down, or keeps dropping"

      # A triggered sensor rightly gives nothing while the belt stands.
      - alert: SortlineSensorSilent
        expr: |
          rate(sortline_driver_scans_total[30s]) == 0 and (
            rate(sortline_driver_sensor_errors_total[30s]) > 0
            or (sortline_driver_preparing == 0 and on (line) sortline_belt_speed_meters_per_second > 0)
          )
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.line }}: {{ $labels.process }} gets no scans"

      - alert: SortlineFramesLost
        expr: |
          sum by (line) (increase(sortline_worker_lost_scans_total[5m])) > 0
          or sum by (line) (increase(sortline_sink_lost_items_total[5m])) > 0
          or sum by (line) (increase(sortline_sink_ungraded_total{reason="gap"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.line }}: scans or grades were lost"

      - alert: SortlineItemsLate
        expr: |
          sum by (line, sensor) (rate(sortline_sink_outcomes_total{outcome="late"}[5m]))
            / line_sensor:sortline_sink_outcomes:rate5m > 0.001
          or sum by (line, sensor) (rate(sortline_sink_ungraded_total{reason="too_old"}[5m]))
            / line_sensor:sortline_sink_outcomes:rate5m > 0.001
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.line }}: {{ $value | humanizePercentage }} of {{ $labels.sensor }}'s items are late"

      - alert: SortlineSlackShrinking
        expr: |
          line:sortline_slack_seconds:p01_5m < 0.002
          or line:sortline_slack_seconds:p01_5m < quantile_over_time(0.5, line:sortline_slack_seconds:p01_5m[6h]) / 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.line }}: 1 item in 100 has under {{ $value | humanizeDuration }} to spare"

      # Of at least 100 items in five minutes.
      - alert: SortlineOutliersRising
        expr: |
          sum by (line, sensor) (rate(sortline_sink_ungraded_total{reason="outlier"}[5m]))
            / (line_sensor:sortline_sink_outcomes:rate5m > 100 / 300) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.line }}: {{ $value | humanizePercentage }} of {{ $labels.sensor }}'s items are outliers"

      - alert: SortlineLampDrifting
        expr: abs(sortline_lamp_level_ratio - 1) > 0.07
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.line }}: {{ $labels.process }}'s white is {{ $value | humanizePercentage }} off its first"

      - alert: SortlineReferenceOld
        expr: time() - sortline_references_timestamp_seconds > 0.9 * sortline_references_max_age_seconds
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.line }}: {{ $labels.process }}'s references are {{ $value | humanizeDuration }} old"

      - alert: SortlineActuatorUnreachable
        expr: sortline_actuator_up == 0
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.line }}: the PLC or output module {{ $labels.actuator }} does not answer"

      - alert: SortlineLedgerNotWritten
        expr: sortline_ledger_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.line }}: items are not being recorded"
