# For `promtool test rules`. In each test, line a has the fault, and the lines that only resemble it must stay quiet.
rule_files: [../../deploy/prometheus/sortline.rules.yml]
evaluation_interval: 10s
group_eval_order: [sortline.figures, sortline.alerts]

tests:
  - interval: 10s
    input_series:
      - {series: 'up{job="sortline",line="a",process="sink"}', values: 1x5 0x10}
      - {series: 'up{job="sortline",line="restarted",process="sink"}', values: 1x9 0 1x5}
      - {series: 'up{job="other"}', values: 0x16}
      - {series: 'process_cpu_seconds_total{job="sortline",line="a",process="sink"}', values: 9 1 2 1 2 1+1x10}
      - {series: 'process_cpu_seconds_total{job="sortline",line="restarted",process="sink"}', values: 9 1+1x14}
    alert_rule_test:
      - {eval_time: 70s, alertname: SortlineProcessDown, exp_alerts: []}
      - eval_time: 100s
        alertname: SortlineProcessDown
        exp_alerts:
          - exp_labels: {job: sortline, line: a, process: sink, severity: critical}
            exp_annotations: {summary: "a: sink is down"}
      - eval_time: 100s
        alertname: SortlineProcessRestarting
        exp_alerts:
          - exp_labels: {job: sortline, line: a, process: sink, severity: warning}
            exp_annotations: {summary: "a: sink keeps restarting"}

  - interval: 10s
    input_series:
      - {series: 'sortline_healthy{line="a"}', values: 1 0 1 0 1 0 1 0 1 0 1 0 1}
      - {series: 'sortline_healthy{line="once"}', values: 1x7 0 1x3}
      - {series: 'sortline_actuator_up{line="a",actuator="plc"}', values: 1x9 0x2}
      - {series: 'sortline_actuator_up{line="once",actuator="plc"}', values: 1x11 0}
      - {series: 'sortline_ledger_up{line="a"}', values: 1 0x11}
      - {series: 'sortline_ledger_up{line="once"}', values: 1x11 0}
    alert_rule_test:
      - eval_time: 2m
        alertname: SortlineLedgerNotWritten
        exp_alerts:
          - exp_labels: {line: a, severity: warning}
            exp_annotations: {summary: "a: items are not being recorded"}
      - eval_time: 2m
        alertname: SortlineNotSorting
        exp_alerts:
          - exp_labels: {line: a, severity: critical}
            exp_annotations: {summary: "a: the health output is down, or keeps dropping"}
      - eval_time: 2m
        alertname: SortlineActuatorUnreachable
        exp_alerts:
          - exp_labels: {line: a, actuator: plc, severity: critical}
            exp_annotations: {summary: "a: the PLC or output module plc does not answer"}

  - interval: 10s
    input_series:
      - {series: 'sortline_belt_speed_meters_per_second{line="a"}', values: 1x20}
      - {series: 'sortline_driver_scans_total{line="a",process="driver.mute"}', values: 0+99x5 495x14}
      - {series: 'sortline_driver_preparing{line="a",process="driver.mute"}', values: 0x20}
      - {series: 'sortline_driver_scans_total{line="a",process="driver.well"}', values: 0+99x20}
      - {series: 'sortline_driver_preparing{line="a",process="driver.well"}', values: 0x20}
      - {series: 'sortline_driver_scans_total{line="a",process="driver.warming"}', values: 0x20}
      - {series: 'sortline_driver_preparing{line="a",process="driver.warming"}', values: 1x20}
      - {series: 'sortline_belt_speed_meters_per_second{line="standing"}', values: 0x20}
      - {series: 'sortline_driver_scans_total{line="standing",process="driver.idle"}', values: 5x20}
      - {series: 'sortline_driver_preparing{line="standing",process="driver.idle"}', values: 0x20}
      - {series: 'sortline_driver_scans_total{line="standing",process="driver.unplugged"}', values: 5x20}
      - {series: 'sortline_driver_sensor_errors_total{line="standing",process="driver.unplugged"}', values: 0+500x20}
    alert_rule_test:
      - eval_time: 3m
        alertname: SortlineSensorSilent
        exp_alerts:
          - exp_labels: {line: a, process: driver.mute, severity: critical}
            exp_annotations: {summary: "a: driver.mute gets no scans"}
          - exp_labels: {line: standing, process: driver.unplugged, severity: critical}
            exp_annotations: {summary: "standing: driver.unplugged gets no scans"}

  - interval: 1m
    input_series:
      - {series: 'sortline_worker_lost_scans_total{line="a"}', values: 0 0 1x10}
      - {series: 'sortline_sink_lost_items_total{line="b"}', values: 0 0 1x10}
      - {series: 'sortline_sink_ungraded_total{line="c",reason="gap"}', values: 0 0 1x10}
      - {series: 'sortline_sink_ungraded_total{line="dark",reason="dark"}', values: 0 0 1x10}
      - {series: 'sortline_worker_lost_scans_total{line="long-ago"}', values: 7x12}
    alert_rule_test:
      - eval_time: 3m
        alertname: SortlineFramesLost
        exp_alerts:
          - {exp_labels: {line: a, severity: warning}, exp_annotations: {summary: "a: scans or grades were lost"}}
          - {exp_labels: {line: b, severity: warning}, exp_annotations: {summary: "b: scans or grades were lost"}}
          - {exp_labels: {line: c, severity: warning}, exp_annotations: {summary: "c: scans or grades were lost"}}
      - {eval_time: 9m, alertname: SortlineFramesLost, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'sortline_sink_outcomes_total{line="a",sensor="nir",outcome="fired"}', values: 0+990x15}
      - {series: 'sortline_sink_outcomes_total{line="a",sensor="nir",outcome="late"}', values: 0+10x15}
      - {series: 'sortline_sink_ungraded_total{line="a",sensor="nir",reason="outlier"}', values: 0+100x15}
      - {series: 'sortline_sink_outcomes_total{line="shedding",sensor="nir",outcome="passed"}', values: 0+1000x15}
      - {series: 'sortline_sink_ungraded_total{line="shedding",sensor="nir",reason="too_old"}', values: 0+20x15}
      - {series: 'sortline_sink_outcomes_total{line="well",sensor="nir",outcome="fired"}', values: 0+9999x15}
      - {series: 'sortline_sink_outcomes_total{line="well",sensor="nir",outcome="late"}', values: 0+1x15}
      - {series: 'sortline_sink_ungraded_total{line="well",sensor="nir",reason="outlier"}', values: 0+200x15}
      - {series: 'sortline_sink_outcomes_total{line="few",sensor="nir",outcome="passed"}', values: 0+2x15}
      - {series: 'sortline_sink_ungraded_total{line="few",sensor="nir",reason="outlier"}', values: 0+1x15}
    alert_rule_test:
      - eval_time: 6m
        alertname: SortlineItemsLate
        exp_alerts:
          - exp_labels: {line: a, sensor: nir, severity: warning}
            exp_annotations: {summary: "a: 1% of nir's items are late"}
          - exp_labels: {line: shedding, sensor: nir, severity: warning}
            exp_annotations: {summary: "shedding: 2% of nir's items are late"}
      - {eval_time: 3m, alertname: SortlineOutliersRising, exp_alerts: []}
      - eval_time: 12m
        alertname: SortlineOutliersRising
        exp_alerts:
          - exp_labels: {line: a, sensor: nir, severity: warning}
            exp_annotations: {summary: "a: 10% of nir's items are outliers"}

  # After half an hour, line a's slack falls from over 500 ms to under 100. That of line tight was always tiny.
  - interval: 1m
    input_series:
      - {series: 'sortline_slack_seconds_bucket{line="a",le="0.1"}', values: 0x30 100+100x15}
      - {series: 'sortline_slack_seconds_bucket{line="a",le="0.5"}', values: 0x30 100+100x15}
      - {series: 'sortline_slack_seconds_bucket{line="a",le="+Inf"}', values: 0+1000x46}
      - {series: 'sortline_slack_seconds_bucket{line="tight",le="0.001"}', values: 0+100x46}
      - {series: 'sortline_slack_seconds_bucket{line="tight",le="+Inf"}', values: 0+1000x46}
      - {series: 'sortline_slack_seconds_bucket{line="steady",le="0.1"}', values: 0+100x46}
      - {series: 'sortline_slack_seconds_bucket{line="steady",le="+Inf"}', values: 0+1000x46}
      - {series: 'sortline_slack_seconds_bucket{line="idle",le="0.1"}', values: 0x46}
      - {series: 'sortline_slack_seconds_bucket{line="idle",le="+Inf"}', values: 0x46}
    alert_rule_test:
      - eval_time: 45m
        alertname: SortlineSlackShrinking
        exp_alerts:
          - exp_labels: {line: a, severity: warning}
            exp_annotations: {summary: "a: 1 item in 100 has under 10ms to spare"}
          - exp_labels: {line: tight, severity: warning}
            exp_annotations: {summary: "tight: 1 item in 100 has under 100us to spare"}

  - interval: 1m
    input_series:
      - {series: 'sortline_lamp_level_ratio{line="a",process="driver.nir"}', values: 1 0.96 0.92x10}
      - {series: 'sortline_references_timestamp_seconds{line="a",process="driver.nir"}', values: 0x12}
      - {series: 'sortline_references_max_age_seconds{line="a",process="driver.nir"}', values: 600x12}
      - {series: 'sortline_lamp_level_ratio{line="well",process="driver.nir"}', values: 1 0.96x11}
      - {series: 'sortline_references_timestamp_seconds{line="well",process="driver.nir"}', values: 0x4 300x7}
      - {series: 'sortline_references_max_age_seconds{line="well",process="driver.nir"}', values: 600x12}
      - {series: 'sortline_lamp_level_ratio{line="replay",process="driver.nir"}', values: NaN NaN NaN NaN NaN NaN NaN}
    alert_rule_test:
      - eval_time: 5m
        alertname: SortlineLampDrifting
        exp_alerts:
          - exp_labels: {line: a, process: driver.nir, severity: warning}
            exp_annotations: {summary: "a: driver.nir's white is 8% off its first"}
      - {eval_time: 8m, alertname: SortlineReferenceOld, exp_alerts: []}
      - eval_time: 10m
        alertname: SortlineReferenceOld
        exp_alerts:
          - exp_labels: {line: a, process: driver.nir, severity: warning}
            exp_annotations: {summary: "a: driver.nir's references are 10m 0s old"}
