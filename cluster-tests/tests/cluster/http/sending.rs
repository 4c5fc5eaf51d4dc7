//! Sending and publishing in one call, timers, rollbacks with a time, and traces.

use anyhow::Result;
use duologue_cluster_tests::Cluster;
use serde_json::{Value, json};

use super::{Api, SHOP, open_shop, text};

/// A topic, to which the till subscribes.
pub(super) const NEWS: &str = "CREATE TOPIC News; CREATE SUBSCRIPTION Own ON TOPIC 'News' TO SERVICE Till";
const PUBLISH: &str = "/v1/databases/Shop/topics/News/messages";

/// This field of each message in the answer.
fn each(answer: &Value, field: &str) -> Value {
    answer["messages"].as_array().into_iter().flatten().map(|message| message[field].clone()).collect()
}

#[tokio::test]
async fn one_call_begins_sends_and_ends_wholly_and_once_and_leaves_no_endpoint() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    let (dialogs, keyed) = (format!("{SHOP}/dialogs"), api.with(["-H", "Idempotency-Key: order 8"]));
    let call = |second: Value| {
        let messages = json!([{"text": "first"}, second]);
        json!({"from_service": "Till", "to_service": "Worker", "messages": messages, "end": true})
    };
    for faulty in [json!({"message_type": "Unknown"}), json!({"delay_seconds": -1}), json!({"subject": "a"})] {
        assert_eq!(keyed.post(&dialogs, call(faulty)).await?.0, 400);
    }
    assert_eq!([sql.count("sys.conversation_endpoints").await?, sql.count("Jobs").await?], [0, 0]);

    let begun = keyed.ok(&dialogs, call(json!({"json": [2]}))).await?;
    assert_eq!(keyed.ok(&dialogs, call(json!({"json": [2]}))).await?, begun);
    assert_eq!(keyed.post(&dialogs, call(json!({"json": [3]}))).await?.0, 422);
    sql.wait_for_count("Jobs", 3).await?;
    let received = api.receive("Jobs", json!({"top": 9})).await?;
    assert_eq!(each(&received, "text"), json!(["first", "[2]", ""]));
    assert!(text(&received["messages"][2]["message_type"]).ends_with("/EndDialog"), "{received}");

    let (lease, handle) = (text(&received["transaction"]), text(&received["messages"][0]["conversation_handle"]));
    api.ok(&format!("{dialogs}/{handle}/end?transaction={lease}"), json!({})).await?;
    api.ok(&format!("/v1/transactions/{lease}/commit"), json!({})).await?;
    sql.wait_for_count("sys.conversation_endpoints WHERE is_initiator = 1 OR state <> 'CD'", 0).await?;
    assert_eq!([sql.count("Jobs").await?, sql.count("Replies").await?], [0, 0]);
    Ok(())
}

#[tokio::test]
async fn several_messages_are_sent_or_published_in_order_and_all_or_none() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    sql.run(NEWS).await?;
    let send = format!("{}/messages", api.begin().await?);
    for (path, queue, subject) in [(send.as_str(), "Jobs", Value::Null), (PUBLISH, "Replies", json!("a.b"))] {
        let message = |text: &str| json!({"text": text, "subject": subject});
        let faulty = json!({"messages": [message("never"), {"message_type": "Unknown"}]});
        assert_eq!(api.post(path, faulty.clone()).await?.0, 400);

        // Nor does a lease that commits in spite of the failure keep a part.
        let lease = api.ok("/v1/transactions", json!({})).await?["transaction"].take();
        let inside = format!("{path}?transaction={}", text(&lease));
        api.ok(&inside, message("1")).await?;
        assert_eq!(api.post(&inside, faulty).await?.0, 400);
        api.ok(&format!("/v1/transactions/{}/commit", text(&lease)), json!({"expect_errors": true})).await?;

        let keyed = api.with(["-H", &format!("Idempotency-Key: {queue}")]);
        for _ in 0..2 {
            keyed.ok(path, json!({"messages": [message("2"), message("3")]})).await?;
        }
        api.ok(path, message("4")).await?;
        sql.wait_for_count(&format!("{queue} WHERE message_body = CAST('4' AS varbinary)"), 1).await?;
        let queued = api.get(&format!("{SHOP}/queues/{queue}/messages")).await?.1;
        assert_eq!(each(&queued, "text"), json!(["1", "2", "3", "4"]));
        assert_eq!(each(&queued, "subject"), Value::Array(vec![subject.clone(); 4]));
    }
    Ok(())
}

#[tokio::test]
async fn publishing_needs_a_topic_a_sound_subject_and_the_right_and_is_counted() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    sql.run(&format!("{NEWS}; CREATE LOGIN clerk WITH PASSWORD = 'Pass-word'; CREATE USER clerk")).await?;
    let clerk = api.with(["-u", "clerk:Pass-word"]);
    for (caller, topic, body, number) in [
        (&api, "Worker", json!({}), 208),
        (&api, "News", json!({"subject": "a..b"}), 49053),
        (&api, "News", json!({"delay_seconds": 1}), 49010),
        (&clerk, "News", json!({}), 229),
    ] {
        let (_, answer) = caller.post(&format!("{SHOP}/topics/{topic}/messages"), body).await?;
        assert_eq!(answer["error"]["number"], number, "{answer}");
    }
    sql.run("GRANT SEND ON TOPIC::News TO clerk").await?;
    clerk.ok(PUBLISH, json!({})).await?;
    sql.wait_for_count("Replies", 1).await?;
    let metrics = api.get_text("/metrics").await?.1;
    for name in ["published_messages_total", "subscriptions"] {
        let sample = format!(r#"duologue_topic_{name}{{database="Shop",topic="News"}} 1"#);
        assert!(metrics.lines().any(|line| line == sample), "{sample} is not in {metrics}");
    }
    Ok(())
}

#[tokio::test]
async fn a_transaction_that_receives_nothing_ends_its_requests_together() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    for faulty in [json!({"lease_seconds": 0}), json!({"database": "Unknown"})] {
        assert_eq!(api.post("/v1/transactions", faulty).await?.0, 400);
    }
    for (ending, count) in [("rollback", 0), ("commit", 1)] {
        let begun = api.ok("/v1/transactions", json!({"database": "Shop", "lease_seconds": 3600})).await?;
        let id = text(&begun["transaction"]);
        api.ok(&format!("/v1/sql?transaction={id}"), json!({"sql": "INSERT Done VALUES ('asked')"})).await?;
        let dialog = json!({"from_service": "Till", "to_service": "Worker", "messages": [{}]});
        api.ok(&format!("{SHOP}/dialogs?transaction={id}"), dialog).await?;
        api.ok(&format!("/v1/transactions/{id}/{ending}"), json!({})).await?;
        sql.wait_for_count("Jobs", count).await?;
        assert_eq!([sql.count("Done").await?, sql.count("sys.conversation_endpoints").await?], [count, 2 * count]);
        assert_eq!(api.post(&format!("/v1/transactions/{id}/commit"), json!({})).await?.0, 404);
    }
    Ok(())
}

#[tokio::test]
async fn a_timer_replaces_the_one_before_and_rings_at_its_own_side() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, _) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    let timer = format!("{}/timer", api.begin().await?);
    for (body, status) in [(json!({}), 400), (json!({"seconds": 3600}), 200), (json!({"seconds": 1}), 200)] {
        assert_eq!(api.post(&timer, body).await?.0, status);
    }
    let rung = api.receive("Replies", json!({"wait_seconds": 80})).await?;
    assert!(text(&rung["messages"][0]["message_type"]).ends_with("/DialogTimer"), "{rung}");
    Ok(())
}

#[tokio::test]
async fn a_rollback_with_a_time_rests_its_group_keeps_its_reason_and_switches_no_queue_off() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    api.ok(&format!("{}/messages", api.begin().await?), json!({})).await?;
    for attempt in 1..=7 {
        let received = api.receive("Jobs", json!({"wait_seconds": 80})).await?;
        assert_eq!(each(&received, "delivery_count"), json!([attempt]));
        let rollback = format!("/v1/transactions/{}/rollback", text(&received["transaction"]));
        assert_eq!(api.post(&rollback, json!({"retry_after_seconds": -1})).await?.0, 400);
        let seconds = if attempt < 7 { 0.01 } else { 3600.0 };
        api.ok(&rollback, json!({"reason": format!("closed {attempt}"), "retry_after_seconds": seconds})).await?;
    }
    let resting = "duologue.resting_groups
        WHERE attempts = 7 AND last_error = 'closed 7' AND DATEDIFF(minute, GETUTCDATE(), retry_time) BETWEEN 55 AND 60";
    sql.wait_for_count(resting, 1).await?;
    assert_eq!(api.receive("Jobs", json!({})).await?["messages"], json!([]));
    Ok(())
}

#[tokio::test]
async fn a_traceparent_header_goes_with_its_messages_and_a_lease_inherits_it() -> Result<()> {
    const FIRST: &str = "00-aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-1111111111111111-01";
    const OTHER: &str = "00-bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb-2222222222222222-00";
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    sql.run(NEWS).await?;
    let traced = |trace: &str| api.with(["-H", &format!("traceparent: {trace}")]);
    let dialog = json!({"from_service": "Till", "to_service": "Worker", "messages": [{}]});
    traced(FIRST).ok(&format!("{SHOP}/dialogs"), dialog).await?;
    let received = api.receive("Jobs", json!({"wait_seconds": 80})).await?;
    assert_eq!(each(&received, "traceparent"), json!([FIRST]));

    let (lease, handle) = (text(&received["transaction"]), text(&received["messages"][0]["conversation_handle"]));
    let reply = format!("{SHOP}/dialogs/{handle}/messages?transaction={lease}");
    traced(OTHER).ok(&reply, json!({"text": "1"})).await?;
    api.ok(&reply, json!({"text": "2"})).await?;
    traced("malformed").ok(&reply, json!({"text": "3"})).await?;
    api.ok(&format!("{PUBLISH}?transaction={lease}"), json!({"text": "4"})).await?;
    api.ok(&format!("/v1/transactions/{lease}/commit"), json!({})).await?;
    traced(OTHER).ok("/v1/sql", json!({"database": "Shop", "sql": "PUBLISH TO TOPIC News ('5')"})).await?;
    api.ok(PUBLISH, json!({"text": "6"})).await?;
    sql.wait_for_count("Replies", 6).await?;
    let traces = sql.texts("SELECT traceparent FROM Replies ORDER BY CAST(message_body AS varchar(9))").await?;
    assert_eq!(traces.concat(), [OTHER, FIRST, FIRST, FIRST, OTHER, ""]);
    Ok(())
}
