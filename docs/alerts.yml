# Example rules for Prometheus. They expect the scrape job to be named logd.
groups:
  - name: logd
    rules:
      - alert: LogdDown
        expr: up{job="logd"} == 0
        for: 2m
        annotations:
          summary: The broker does not answer.
      - alert: LogdGroupNeedsAttention
        expr: logd_group_needs_attention == 1
        for: 10m
        annotations:
          summary: "{{ $labels.group }} needs a person. Run: logd status"
      - alert: LogdDeadLetters
        expr: logd_group_dead_letters > 0
        for: 1m
        annotations:
          summary: "Jobs have failed for good. Run: logd dead list --group {{ $labels.group }}"
      - alert: LogdJobsWait
        expr: logd_group_lag_seconds > 900 and logd_group_waiting_jobs > 0
        for: 5m
        annotations:
          summary: "A job of {{ $labels.group }} has waited {{ $value | humanizeDuration }}."
      - alert: LogdDiskFilling
        expr: logd_disk_full_in_seconds < 86400
        for: 5m
        annotations:
          summary: "Appends will be refused in {{ $value | humanizeDuration }}. Run: logd status"
      - alert: LogdDamage
        expr: logd_findings{kind=~"damage|sweeper"} > 0
        annotations:
          summary: "Some files cannot be read. Run: logd status"
