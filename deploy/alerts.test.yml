# promtool test rules deploy/alerts.test.yml
# Each test has a series that must alert, and a near miss that must not.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="duologue", instance="down"}', values: 0x5}
      - {series: 'up{job="duologue", instance="restarted"}', values: 1 1 1 0 0 1}
      - {series: 'up{job="other"}', values: 0x5}
    alert_rule_test:
      - alertname: DuologueDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: duologue, instance: down}
            exp_annotations: {summary: "The node is down, or refuses the login of Prometheus."}

  - interval: 1m
    input_series:
      - {series: 'duologue_disk_free_bytes{instance="full"}', values: 268435455x1}
      - {series: 'duologue_disk_free_bytes{instance="tight"}', values: 268435456x1}
    alert_rule_test:
      - alertname: DuologueDiskFull
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: full}
            exp_annotations: {summary: "Less than 256 MiB is free, so the node refuses new messages."}

  - interval: 1m
    input_series:
      - {series: 'duologue_disk_free_bytes{instance="fast"}', values: 10000000000-30000000x60}
      - {series: 'duologue_disk_free_bytes{instance="slow"}', values: 10000000000-10000000x60}
    alert_rule_test:
      - alertname: DuologueDiskFilling
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: fast}
            exp_annotations: {summary: At this rate the disk is full within six hours.}

  - interval: 1m
    input_series:
      - {series: 'duologue_commit_seconds_bucket{instance="slow", le="0.4096"}', values: 0+950x20}
      - {series: 'duologue_commit_seconds_bucket{instance="slow", le="0.8192"}', values: 0+1000x20}
      - {series: 'duologue_commit_seconds_bucket{instance="slow", le="+Inf"}', values: 0+1000x20}
      - {series: 'duologue_commit_seconds_bucket{instance="fast", le="0.4096"}', values: 0+995x20}
      - {series: 'duologue_commit_seconds_bucket{instance="fast", le="0.8192"}', values: 0+1000x20}
      - {series: 'duologue_commit_seconds_bucket{instance="fast", le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - alertname: DuologueCommitsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow}
            exp_annotations: {summary: Over 1% of the writes to disk take more than half a second.}

  - interval: 1m
    input_series:
      - {series: 'duologue_certificate_expiry_timestamp_seconds{instance="29 days"}', values: 2505600x1}
      - {series: 'duologue_certificate_expiry_timestamp_seconds{instance="31 days"}', values: 2678400x1}
      - {series: 'duologue_certificate_revoked{instance="revoked"}', values: 1x1}
      - {series: 'duologue_certificate_revoked{instance="valid"}', values: 0x1}
    alert_rule_test:
      - alertname: DuologueCertificateRevoked
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: revoked}
            exp_annotations: {summary: The node's certificate has been revoked. Run duologue certs --renew.}
      - alertname: DuologueCertificateExpiring
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, instance: 29 days}
            exp_annotations: {summary: The node's certificate has under 30 days left. Run duologue certs --renew.}

  - interval: 1m
    input_series:
      - {series: 'duologue_cluster_problem{instance="cut off"}', values: 1x10}
      - {series: 'duologue_cluster_problem{instance="back"}', values: 1x5 0 1x3}
    alert_rule_test:
      - alertname: DuologueClusterProblem
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: cut off}
            exp_annotations: {summary: The node cannot take its full part in its cluster. Run duologue diagnose.}

  - interval: 1m
    input_series:
      - {series: 'duologue_queue_disabled{queue="Jobs"}', values: 1x2}
      - {series: 'duologue_queue_disabled{queue="Replies"}', values: 0 0 1}
    alert_rule_test:
      - alertname: DuologueQueueDisabled
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, queue: Jobs}
            exp_annotations: {summary: "Jobs is off, by ALTER QUEUE or after a poison message."}

  - interval: 1m
    input_series:
      - {series: 'duologue_queue_oldest_message_age_seconds{queue="Jobs"}', values: 0+60x20}
      - {series: 'duologue_queue_oldest_message_age_seconds{queue="Replies"}', values: 600x20}
    alert_rule_test:
      - alertname: DuologueQueueBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: Jobs}
            exp_annotations: {summary: A message has waited in Jobs for over ten minutes.}

  - interval: 1m
    input_series:
      - {series: 'duologue_queue_parked_groups{queue="Jobs"}', values: 0 1}
      - {series: 'duologue_queue_parked_groups{queue="Replies"}', values: 1 0}
    alert_rule_test:
      - alertname: DuologueGroupsParked
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, queue: Jobs}
            exp_annotations: {summary: Jobs has parked groups. See duologue.parked_groups.}

  - interval: 1m
    input_series:
      - {series: 'duologue_queue_activation_failures_total{queue="Jobs"}', values: 0 0 1 1}
      - {series: 'duologue_queue_activation_failures_total{queue="Restarted"}', values: 7 7 0 0}
    alert_rule_test:
      - alertname: DuologueActivationFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, queue: Jobs}
            exp_annotations: {summary: The activated procedure of Jobs has failed. The node's log has the error.}

  - interval: 1m
    input_series:
      - {series: 'duologue_held_messages{database="Shop", cause="no_route"}', values: 3x5 stale}
      - {series: 'duologue_held_messages{database="Shop", cause="unreachable"}', values: _x6 3x6}
      - {series: 'duologue_held_messages{database="Diary", cause="delayed"}', values: 3x12}
    alert_rule_test:
      - alertname: DuologueMessagesHeld
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, database: Shop}
            exp_annotations: {summary: Messages from Shop cannot be delivered. Run duologue diagnose.}

  - interval: 1m
    input_series:
      - {series: 'duologue_endpoints{service="Till", state="DISCONNECTED_INBOUND"}', values: 2000+10x70}
      - {series: 'duologue_endpoints{service="Worker", state="CONVERSING"}', values: 2000+10x70}
    alert_rule_test:
      - alertname: DuologueConversationsLeaking
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, service: Till, state: DISCONNECTED_INBOUND}
            exp_annotations: {summary: Till does not end the conversations that are over.}

  - interval: 1m
    input_series:
      - {series: 'duologue_dead_letters{database="Shop"}', values: 0 2 2}
      - {series: 'duologue_dead_letters{database="Resent"}', values: 0 2 0}
      - {series: 'duologue_expired_dead_letters_total{database="Shop"}', values: 4 4 4}
      - {series: 'duologue_expired_dead_letters_total{database="Crammed"}', values: 0 0 9}
    alert_rule_test:
      - alertname: DuologueDeadLetters
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, database: Shop}
            exp_annotations: {summary: Shop has messages that were never received. See duologue.dead_letters.}
      - alertname: DuologueDeadLettersExpired
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, database: Crammed}
            exp_annotations: {summary: "Dead letters of Crammed have passed its DAYS or MAX_MB, and are lost."}

  - interval: 1m
    input_series:
      - {series: 'duologue_replica_has_leader{instance="cut"}', values: 0x10}
      - {series: 'duologue_replica_has_leader{instance="election"}', values: 1x8 0 1}
    alert_rule_test:
      - alertname: DuologueNoLeader
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: cut}
            exp_annotations: {summary: "This member hears no leader. Its set serves only while a majority of its members can reach each other."}

  - interval: 1m
    input_series:
      - {series: 'duologue_replica_tolerated_failures{instance="leader"}', values: 0x10}
      - {series: 'duologue_replica_role{instance="leader", role="leader"}', values: 1x10}
      - {series: 'duologue_replica_tolerated_failures{instance="follower"}', values: 0x10}
      - {series: 'duologue_replica_role{instance="follower", role="leader"}', values: 0x10}
    alert_rule_test:
      - alertname: DuologueSetUnprotected
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: leader}
            exp_annotations: {summary: "The set stops serving if one more member fails. Run duologue replicas."}

  - interval: 1m
    input_series:
      - {series: 'duologue_replica_connected{member="b"}', values: 0x10}
      - {series: 'duologue_replica_connected{member="restarted"}', values: 1x7 0 0 0}
    alert_rule_test:
      - alertname: DuologueMemberAway
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, member: b}
            exp_annotations: {summary: "The member b does not answer its leader."}

  - interval: 1m
    input_series:
      - {series: 'duologue_replica_lag_bytes{member="b"}', values: 268435457x10}
      - {series: 'duologue_replica_lag_bytes{member="c"}', values: 268435456x10}
    alert_rule_test:
      - alertname: DuologueMemberBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, member: b}
            exp_annotations: {summary: "The member b is more than 256 MiB behind its leader."}

  - interval: 1m
    input_series:
      - {series: 'duologue_replica_clock_wrong{member="b"}', values: 1x10}
      - {series: 'duologue_replica_clock_wrong{member="c"}', values: 0x10}
    alert_rule_test:
      - alertname: DuologueMemberClockWrong
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, member: b}
            exp_annotations: {summary: "The clock of the member b is a second or more off its leader's."}

  - interval: 1m
    input_series:
      - {series: 'duologue_replica_leader_changes_total{instance="unsteady"}', values: 0+1x10}
      - {series: 'duologue_replica_leader_changes_total{instance="upgraded"}', values: 0 1 2 3 4 5x5}
    alert_rule_test:
      - alertname: DuologueLeaderUnsteady
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: unsteady}
            exp_annotations: {summary: "The set has had more than eight elections in an hour. Look at its network and its disks."}

  - interval: 1m
    input_series:
      - {series: 'up{job="duologue-bridge", instance="down"}', values: 0x5}
      - {series: 'up{job="duologue-bridge", instance="restarted"}', values: 1 1 1 0 0 1}
      - {series: 'up{job="duologue"}', values: 0x5}
    alert_rule_test:
      - alertname: DuologueBridgeDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: duologue-bridge, instance: down}
            exp_annotations: {summary: The bridge is down. The end of its log says why.}

  - interval: 1m
    input_series:
      - {series: 'duologue_bridge_working{database="shop", instance="first"}', values: 0x5}
      - {series: 'duologue_bridge_working{database="shop", instance="spare"}', values: 0x5}
      - {series: 'duologue_bridge_working{database="depot", instance="first"}', values: 1x5}
      - {series: 'duologue_bridge_working{database="depot", instance="spare"}', values: 0x5}
    alert_rule_test:
      - alertname: DuologueBridgeInterrupted
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, database: shop}
            exp_annotations: {summary: No bridge of shop reaches both PostgreSQL and the node. Read their logs.}

  - interval: 1m
    input_series:
      - {series: 'duologue_bridge_outbox_lag_seconds{database="shop", instance="first"}', values: 61x10}
      - {series: 'duologue_bridge_outbox_lag_seconds{database="shop", instance="spare"}', values: 61x10}
      - {series: 'duologue_bridge_outbox_lag_seconds{database="depot"}', values: 60x10}
    alert_rule_test:
      - alertname: DuologueBridgeOutboxBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, database: shop}
            exp_annotations: {summary: A message has waited over a minute to leave shop.}

  - interval: 1m
    input_series:
      - {series: 'duologue_bridge_inbox_lag_seconds{service="Shop"}', values: 601x10}
      - {series: 'duologue_bridge_inbox_lag_seconds{service="Depot"}', values: 600x10}
    alert_rule_test:
      - alertname: DuologueBridgeInboxBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, service: Shop}
            exp_annotations: {summary: A message for Shop has waited over ten minutes to be received in PostgreSQL.}

  - interval: 1m
    input_series:
      - {series: 'duologue_bridge_resting_groups{service="Shop"}', values: 1x10}
      - {series: 'duologue_bridge_resting_groups{service="Depot"}', values: 0x7 1 1 1}
    alert_rule_test:
      - alertname: DuologueBridgeFunctionFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, service: Shop}
            exp_annotations: {summary: The function fails on messages for Shop. See duologue.resting_groups in PostgreSQL.}

  - interval: 1m
    input_series:
      - {series: 'duologue_bridge_dead_letters{database="shop"}', values: 1x1}
      - {series: 'duologue_bridge_dead_letters{database="depot"}', values: 0x1}
    alert_rule_test:
      - alertname: DuologueBridgeDeadLetters
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, database: shop}
            exp_annotations: {summary: shop has refused or unread messages. See duologue.dead_letters in PostgreSQL.}
