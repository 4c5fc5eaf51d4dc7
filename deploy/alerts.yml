# Prometheus alert rules for nodes that are scraped under the job name "duologue", and bridges under "duologue-bridge".
groups:
  - name: duologue-node
    rules:
      - alert: DuologueDown
        expr: up{job="duologue"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The node is down, or refuses the login of Prometheus.

      - alert: DuologueDiskFull
        expr: duologue_disk_free_bytes < 256 * 1024 * 1024
        labels: {severity: critical}
        annotations:
          summary: Less than 256 MiB is free, so the node refuses new messages.

      - alert: DuologueDiskFilling
        expr: predict_linear(duologue_disk_free_bytes[1h], 6 * 3600) < 256 * 1024 * 1024
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: At this rate the disk is full within six hours.

      - alert: DuologueCommitsSlow
        expr: histogram_quantile(0.99, rate(duologue_commit_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the writes to disk take more than half a second.

      - alert: DuologueCertificateRevoked
        expr: duologue_certificate_revoked == 1
        labels: {severity: critical}
        annotations:
          summary: The node's certificate has been revoked. Run duologue certs --renew.

      - alert: DuologueCertificateExpiring
        expr: duologue_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: The node's certificate has under 30 days left. Run duologue certs --renew.

      - alert: DuologueClusterProblem
        expr: duologue_cluster_problem == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The node cannot take its full part in its cluster. Run duologue diagnose.

  - name: duologue-messages
    rules:
      - alert: DuologueQueueDisabled
        expr: duologue_queue_disabled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.queue }} is off, by ALTER QUEUE or after a poison message."

      - alert: DuologueQueueBehind
        expr: duologue_queue_oldest_message_age_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A message has waited in {{ $labels.queue }} for over ten minutes.

      - alert: DuologueGroupsParked
        expr: duologue_queue_parked_groups > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} has parked groups. See duologue.parked_groups."

      - alert: DuologueActivationFailing
        expr: increase(duologue_queue_activation_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The activated procedure of {{ $labels.queue }} has failed. The node's log has the error.

      # The cause is summed away, or each change of it would restart the wait.
      - alert: DuologueMessagesHeld
        expr: sum without (cause) (duologue_held_messages{cause!="delayed"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Messages from {{ $labels.database }} cannot be delivered. Run duologue diagnose.

      - alert: DuologueDeadLetters
        expr: duologue_dead_letters > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.database }} has messages that were never received. See duologue.dead_letters."

      - alert: DuologueDeadLettersExpired
        expr: increase(duologue_expired_dead_letters_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: Dead letters of {{ $labels.database }} have passed its DAYS or MAX_MB, and are lost.

      - alert: DuologueConversationsLeaking
        expr: duologue_endpoints{state=~"DISCONNECTED_INBOUND|ERROR"} > 1000
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} does not end the conversations that are over."

  - name: duologue-replicas
    rules:
      - alert: DuologueNoLeader
        expr: duologue_replica_has_leader == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: This member hears no leader. Its set serves only while a majority of its members can reach each other.

      - alert: DuologueSetUnprotected
        expr: duologue_replica_tolerated_failures == 0 and on (job, instance) duologue_replica_role{role="leader"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The set stops serving if one more member fails. Run duologue replicas.

      - alert: DuologueMemberAway
        expr: duologue_replica_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The member {{ $labels.member }} does not answer its leader.

      - alert: DuologueMemberBehind
        expr: duologue_replica_lag_bytes > 256 * 1024 * 1024
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The member {{ $labels.member }} is more than 256 MiB behind its leader.

      - alert: DuologueMemberClockWrong
        expr: duologue_replica_clock_wrong == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The clock of the member {{ $labels.member }} is a second or more off its leader's.

      - alert: DuologueLeaderUnsteady
        expr: increase(duologue_replica_leader_changes_total[1h]) > 8
        labels: {severity: warning}
        annotations:
          summary: The set has had more than eight elections in an hour. Look at its network and its disks.

  # The instance is left out, so that a bridge and its spare count as one.
  - name: duologue-bridges
    rules:
      - alert: DuologueBridgeDown
        expr: up{job="duologue-bridge"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The bridge is down. The end of its log says why.

      - alert: DuologueBridgeInterrupted
        expr: max without (instance) (duologue_bridge_working) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No bridge of {{ $labels.database }} reaches both PostgreSQL and the node. Read their logs.

      - alert: DuologueBridgeOutboxBehind
        expr: max without (instance) (duologue_bridge_outbox_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A message has waited over a minute to leave {{ $labels.database }}.

      - alert: DuologueBridgeInboxBehind
        expr: max without (instance) (duologue_bridge_inbox_lag_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A message for {{ $labels.service }} has waited over ten minutes to be received in PostgreSQL.

      - alert: DuologueBridgeFunctionFailing
        expr: max without (instance) (duologue_bridge_resting_groups) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The function fails on messages for {{ $labels.service }}. See duologue.resting_groups in PostgreSQL.

      - alert: DuologueBridgeDeadLetters
        expr: max without (instance) (duologue_bridge_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.database }} has refused or unread messages. See duologue.dead_letters in PostgreSQL."
