# Prometheus rules for the gauges of LagListener(prometheus=True). Add this file to rule_files, and fit the
# limits to your triggers: a query that runs once an hour is always up to an hour behind.
groups:
  - name: zkafka
    rules:
      - alert: ZKafkaBehind
        expr: zkafka_lag_seconds > 600 and zkafka_held_back == 0
        for: 2m
        annotations:
          summary: "{{ $labels.query }} has not read a record that is {{ $value | humanizeDuration }} old."
      - alert: ZKafkaHeldBack
        # A producer that uses transactions nearly always has one open, so it is the wait that counts.
        expr: zkafka_lag_seconds > 300 and zkafka_held_back > 0
        for: 2m
        annotations:
          summary: "{{ $labels.query }} is behind, and an open transaction holds it back."
      - alert: ZKafkaBatchStuck
        expr: zkafka_batch_seconds > 600
        annotations:
          summary: "A batch of {{ $labels.query }} has run for {{ $value | humanizeDuration }}. Look at its sink."
      - alert: ZKafkaBrokersSilent
        expr: zkafka_brokers_answer == 0
        for: 15s
        annotations:
          summary: "The brokers of {{ $labels.query }} do not answer."
      - alert: ZKafkaReportStale
        expr: time() - zkafka_report_time_seconds > 60
        annotations:
          summary: "The driver of {{ $labels.query }} has stopped reporting, so its other gauges are out of date."
