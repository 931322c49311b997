groups:
  - name: exod
    rules:
      # Service discovery drops a daemon that is gone, so they are counted too: against the number
      # of shards or, where there are none, against the usual number of the last hour.
      - alert: ExodDown
        expr: |
          up{job="exod"} == 0
            or absent(up{job="exod"})
            or count by (job) (up{job="exod"}) < (
              max by (job) (exod_shards > 1)
                or floor(quantile_over_time(0.9, count by (job) (up{job="exod"})[1h:1m])))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An exod daemon does not answer.
          action: Read the end of its log and start it again. Clients resume where they stopped.

      # The silence at the last scrape that listed the stream. So the alert outlasts the unloading
      # of an idle stream, and a stream that was closed never raises it. A daemon that has restarted
      # still lists the streams that were open.
      - alert: ExodStreamSilent
        expr: |
          max_over_time(timestamp(exod_stream_last_seen_timestamp_seconds)[6h:1m])
            - max_over_time(exod_stream_last_seen_timestamp_seconds[6h]) > 600
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} has sent nothing for ten minutes.
          action: Check the plant and its connection. The alert ends by itself after six hours.

      # State 3 is "lost". A share of the time, since a lost model is now and then right by luck.
      - alert: ExodTrackingLost
        expr: avg_over_time((exod_stream_tracking_state == bool 3)[10m:15s]) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The model no longer predicts stream {{ $labels.stream }}.
          action: >-
            Look for a failed sensor or a changed plant. Unfreeze the model if it is frozen, or
            switch the stream to observe mode until it recovers.

      # A share of the time, so that a lone error code does not raise it and a flickering one does.
      - alert: ExodSensorSuspect
        expr: avg_over_time(exod_stream_suspect[10m]) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Sensor {{ $labels.sensor }} of stream {{ $labels.stream }} is stuck, silent or implausible.
          action: Check the sensor and its wiring. Meanwhile exod uses its own forecast of the reading.

      # A share of the steps, since noise alone carries a reading over a limit now and then.
      - alert: ExodLimitBroken
        expr: |
          increase(exod_stream_limit_breaks_total[10m])
            > 0.02 * increase(exod_stream_steps_total[10m])
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Stream {{ $labels.stream }} is beyond a limit.
          action: >-
            Open its page. If exod is in control its actuators are at their bounds, so the load is
            more than they can take; if not, the plant's own controller does not know the limit.

      # Sources 2 and 3 are the fallback and a held action. The count tells a handback from a start.
      - alert: ExodHandedBack
        expr: |
          avg_over_time((exod_stream_source >= bool 2)[5m:15s]) > 0.5
            and exod_stream_observing == 0
            and exod_stream_handbacks_total > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: exod has given up control of stream {{ $labels.stream }}.
          action: >-
            `exod status` gives the reason. If the stream sends no fallback its action is being
            held, and nothing controls the plant.

      # Drift moves the reward by itself, so a fall counts only beyond the usual spread.
      - alert: ExodRewardFalling
        expr: |
          avg_over_time(exod_stream_reward[15m])
            < avg_over_time(exod_stream_reward[6h] offset 30m)
              - 3 * stddev_over_time(exod_stream_reward[6h] offset 30m)
              - 0.05 * abs(avg_over_time(exod_stream_reward[6h] offset 30m))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} earns much less than in the last six hours.
          action: >-
            Open its page. If tracking is sound, the plant has met conditions that are new or
            harder; if reward is below the baseline, switch the stream to observe mode.

      - alert: ExodSlowReplies
        expr: |
          histogram_quantile(0.99,
            sum by (job, instance, le) (rate(exod_reply_duration_seconds_bucket[5m]))) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One in a hundred replies of {{ $labels.instance }} takes over 50 ms.
          action: Check its CPU and disk. Send smaller batches, or spread models over more shards.

      - alert: ExodStorageFailing
        expr: |
          sum by (job, instance) (increase(exod_storage_errors_total[10m])) > 0
            or exod_storage_trouble > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read or write its state."
          action: Its log names the file and the cause. Free space, or mend the permissions.

      - alert: ExodStorageLow
        expr: exod_storage_free_bytes < 512 * 1024 * 1024
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has under 512 MiB left for its state."
          action: Grow the volume, keep less history, or delete streams that are retired.
