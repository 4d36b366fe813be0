# Prometheus alert rules for gemma3n-setup's metrics. guard.md explains them.
groups:
  - name: gemma3n-setup
    rules:
      - alert: Gemma3nNotReady
        expr: gemma3n_setup_cause{kind="root"} == 1
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "Gemma 3n does not work on {{ or $labels.host $labels.instance }}: {{ $labels.cause }}"

      - alert: Gemma3nWarning
        expr: gemma3n_setup_cause{kind="warning"} == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The doctor warns of {{ $labels.cause }} on {{ or $labels.host $labels.instance }}"

      # The guard renews a result that is a day old. The wait lets a laptop catch up after a weekend.
      - alert: Gemma3nResultStale
        expr: time() - gemma3n_setup_taken_timestamp_seconds > 2 * 86400
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "The result for {{ or $labels.host $labels.instance }} is over two days old"

      - alert: Gemma3nHostUnreachable
        expr: gemma3n_setup_reachable == 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "fleet doctor could not examine {{ $labels.host }}"
