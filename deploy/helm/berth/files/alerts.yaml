# The chart replaces the placeholder in each selector with the labels of its release's coordinator pods.
groups:
  - name: berth
    rules:
      - alert: BerthNoLeader
        expr: |-
          max by (namespace) (berth_leader{$own}) == 0 or absent(berth_leader{$own})
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No coordinator leads, or none is scraped.
          description: Running jobs go on, and no new one starts. Look at the coordinator's pods and their logs.

      - alert: BerthGitHubLinkDown
        expr: |-
          min by (namespace, pool) (berth_github_up{$own}) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Pool {{ $labels.pool }} has no link to GitHub.
          description: The pool hears of no jobs. `berth doctor -n {{ $labels.namespace }}` checks its credentials.

      - alert: BerthPollStale
        # GitHub answers a poll within a minute, even with nothing to say.
        expr: |-
          max by (namespace, pool) (berth_poll_age_seconds{$own} > 300 and berth_github_up{$own} == 1)
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: GitHub leaves the polls of pool {{ $labels.pool }} unanswered.
          description: No call fails, yet no answer comes. Look for a proxy or firewall that drops idle connections.

      - alert: BerthRunnersFailing
        expr: |-
          max by (namespace, pool) (berth_problems{$own, topic=~"Start|Pods|Registration"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The runners of pool {{ $labels.pool }} do not start.
          description: >-
            GitHub may refuse the runner's version as too old, the image may be missing, or the cluster may refuse the
            pod. `berth why {{ $labels.pool }} -n {{ $labels.namespace }}` says which.

      - alert: BerthJobsStuck
        # GitHub withdraws a waiting job every few minutes and assigns it again, which must not restart the wait.
        expr: |-
          max by (namespace, pool) (max_over_time(berth_waiting_jobs{$own, reason!="max-runners"}[2m])) > 0
          unless sum by (namespace, pool) (increase(berth_queue_to_start_seconds_count{$own}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Jobs wait in pool {{ $labels.pool }}, and none has started for 15 minutes.
          description: "`berth why {{ $labels.pool }} -n {{ $labels.namespace }}` says what they wait for."

      - alert: BerthSlowStarts
        expr: |-
          histogram_quantile(0.9, sum by (namespace, pool, le) (rate(berth_queue_to_start_seconds_bucket{$own}[15m]))) > 300
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: One job in ten waits over 5 minutes in pool {{ $labels.pool }}.
          description: berth_start_phase_seconds shows where the time goes.

      - alert: BerthJobsLost
        expr: |-
          sum by (namespace, pool) (increase(berth_outcomes_total{$own, outcome="lost"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} lost a running job to the infrastructure.
          description: "`berth dashboard -n {{ $labels.namespace }}` links to the runs. The pool's `reruns` can repeat them."

      - alert: BerthGitHubRateLimited
        expr: |-
          sum by (namespace) (increase(berth_github_rate_limits_total{$own}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: GitHub is limiting Berth's calls.
          description: Jobs may start late. See what else uses the same token or App.

      - alert: BerthProblem
        expr: |-
          max by (namespace, pool, topic) (berth_problems{$own, topic!~"GitHub|Start|Pods|Registration"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Berth has had a problem with the topic {{ $labels.topic }} for 15 minutes.
          description: "`berth status -n {{ $labels.namespace }}` says what it is."
