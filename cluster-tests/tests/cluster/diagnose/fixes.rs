//! A trial for each kind of fix. A new kind does not compile until it has one.

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::Cluster;
use duologue_engine::FixKind;
use futures_util::{StreamExt, TryStreamExt, stream};
use strum::IntoEnumIterator;

use super::trial::Place::{Client, Neighbour, Server};
use super::trial::{Step, Trial};

const TRIALS_AT_ONCE: usize = 4;

const SEND: Step = (Client, "$send");
const ARRIVED: Step = (Server, "$arrived");
const REPLY: Step = (Server, "$arrived; SEND ON CONVERSATION @h ('ill')");
const REPLY_ARRIVED: Step = (Client, "$arrived");
const ALL_DELIVERED: Step = (Client, "WHILE EXISTS (SELECT * FROM sys.transmission_queue) WAITFOR DELAY '0:0:0.05'");
const TAKEN: &[Step] =
    &[(Server, "WHILE (SELECT SUM(messages_received) FROM duologue.queues) = 0 WAITFOR DELAY '0:0:0.05'")];
const FREE: &[Step] = &[(Server, "$arrived; WAITFOR (RECEIVE @n = 1 FROM [$queue] WHERE conversation_handle = @h)")];
const READER: Step = (Server, "CREATE PROCEDURE Reader AS DECLARE @n int; RECEIVE @n = 1 FROM [$queue]");
const ONWARD: Step =
    (Neighbour, "USE msdb; CREATE ROUTE Onward WITH SERVICE_NAME = '$to', ADDRESS = '$server_address'");
const SEND_BY_THE_NEIGHBOUR: Step = (Client, "ALTER ROUTE [$route] WITH ADDRESS = '$neighbour_address'; $send");
/// A new contract and type `[$new]`, on which the client sends to `[$to]`.
const NEW_TERMS: Step = (
    Client,
    "CREATE MESSAGE TYPE [$new]; CREATE CONTRACT [$new] ([$new] SENT BY INITIATOR);
    BEGIN DIALOG @h FROM SERVICE [$from] TO SERVICE '$to' ON CONTRACT [$new]; SEND ON CONVERSATION @h MESSAGE TYPE [$new] ('ill')",
);

const TRIAL: Trial = Trial {
    fault: &[],
    diagnosed_at: Client,
    finding: ("", ""),
    loss: None,
    reads_the_queue: false,
    proof: &[ARRIVED],
};

fn trials(kind: FixKind) -> Vec<Trial> {
    match kind {
        FixKind::EnableBroker => vec![Trial {
            fault: &[(Server, "ALTER DATABASE CURRENT SET DISABLE_BROKER"), SEND],
            finding: ("is disabled", "ENABLE_BROKER"),
            loss: Some("if the database has been moved"),
            ..TRIAL
        }],
        FixKind::LiftHeldLimit => vec![Trial {
            fault: &[(Client, "ALTER DATABASE CURRENT SET MAX_HELD_MESSAGES 1; $send WITH DELAY = 86400")],
            finding: ("so SEND is refused", "MAX_HELD_MESSAGES OFF"),
            loss: Some("that limit"),
            proof: &[SEND, ARRIVED, (Client, "END CONVERSATIONS WHERE receive_sequence = 0 WITH CLEANUP")],
            ..TRIAL
        }],
        FixKind::StartEndpoint => vec![Trial {
            fault: &[
                (
                    Client,
                    "CREATE ENDPOINT [$new] STATE = STOPPED AS TCP (LISTENER_PORT = $client_port) FOR SERVICE_BROKER",
                ),
                SEND,
            ],
            finding: ("endpoint is stopped", "STATE = STARTED"),
            ..TRIAL
        }],
        FixKind::EnableForwarding => vec![Trial {
            fault: &[
                (
                    Neighbour,
                    "CREATE ENDPOINT [$new] STATE = STARTED AS TCP (LISTENER_PORT = $neighbour_port) FOR SERVICE_BROKER",
                ),
                ONWARD,
                SEND_BY_THE_NEIGHBOUR,
            ],
            finding: ("does not forward", "ALTER ENDPOINT"),
            ..TRIAL
        }],
        FixKind::CreateForwarder => {
            vec![Trial {
                fault: &[ONWARD, SEND_BY_THE_NEIGHBOUR],
                finding: ("does not forward", "CREATE ENDPOINT"),
                ..TRIAL
            }]
        }
        FixKind::CreateRoutes => new_routes(),
        FixKind::ReaddressRoute => vec![Trial {
            fault: &[
                (Server, "ALTER ROUTE [$route] WITH BROKER_INSTANCE = '$client_guid', ADDRESS = '$neighbour_address'"),
                SEND,
                REPLY,
            ],
            finding: ("has the broker GUID", "ALTER ROUTE"),
            loss: Some("address"),
            proof: &[REPLY_ARRIVED],
            ..TRIAL
        }],
        FixKind::CreateService => vec![Trial {
            fault: &[(
                Client,
                "CREATE ROUTE New WITH SERVICE_NAME = '$new', ADDRESS = '$server_address';
                BEGIN DIALOG @h FROM SERVICE [$from] TO SERVICE '$new', '$server_guid' ON CONTRACT [$contract];
                SEND ON CONVERSATION @h",
            )],
            finding: ("has no service", "CREATE SERVICE"),
            proof: &[ALL_DELIVERED],
            ..TRIAL
        }],
        FixKind::CreateMessageType => {
            vec![Trial { fault: &[NEW_TERMS], finding: ("has no message type", "CREATE MESSAGE TYPE"), ..TRIAL }]
        }
        FixKind::ChangeValidation => vec![Trial {
            fault: &[(Server, "CREATE MESSAGE TYPE [$new] VALIDATION = WELL_FORMED_JSON"), NEW_TERMS],
            finding: ("validation JSON here", "ALTER MESSAGE TYPE"),
            loss: Some("the validation"),
            ..TRIAL
        }],
        // Two services lack it, and both fixes must run.
        FixKind::CreateContract => vec![Trial {
            fault: &[
                NEW_TERMS,
                (
                    Client,
                    "BEGIN DIALOG @h FROM SERVICE [$from] TO SERVICE '$aside' ON CONTRACT [$new];
                    SEND ON CONVERSATION @h MESSAGE TYPE [$new]",
                ),
            ],
            finding: ("has no contract", "CREATE CONTRACT"),
            proof: &[ALL_DELIVERED],
            ..TRIAL
        }],
        FixKind::WidenContract => vec![Trial {
            fault: &[(
                Client,
                "CREATE MESSAGE TYPE [$new]; ALTER CONTRACT [$contract] ADD ([$new] SENT BY INITIATOR);
                $send; SEND ON CONVERSATION @h MESSAGE TYPE [$new]",
            )],
            finding: ("does not include", "ALTER CONTRACT"),
            proof: &[ALL_DELIVERED, ARRIVED],
            ..TRIAL
        }],
        FixKind::AcceptContract => vec![Trial {
            fault: &[(
                Client,
                "BEGIN DIALOG @h FROM SERVICE [$from] TO SERVICE '$to'; SEND ON CONVERSATION @h ('ill')",
            )],
            finding: ("does not list", "ADD CONTRACT"),
            ..TRIAL
        }],
        FixKind::GrantSend => vec![Trial {
            fault: &[(
                Client,
                "CREATE USER Clerk WITHOUT LOGIN; GRANT CONTROL TO Clerk; EXECUTE AS USER = 'Clerk'; $send",
            )],
            finding: ("needs SEND", "TO [public]"),
            loss: Some("protection"),
            ..TRIAL
        }],
        FixKind::EnableQueue => vec![Trial {
            fault: &[(Server, "ALTER QUEUE [$queue] WITH STATUS = OFF"), SEND],
            finding: ("switched off", "STATUS = ON"),
            ..TRIAL
        }],
        FixKind::RetryQueue => vec![Trial {
            fault: &[
                SEND,
                (
                    Server,
                    "$arrived; DECLARE @tries int = 0; WHILE @tries < 5 BEGIN
                     BEGIN TRAN; RECEIVE @n = 1 FROM [$queue] WHERE conversation_handle = @h; ROLLBACK; SET @tries += 1;
                     END",
                ),
            ],
            diagnosed_at: Server,
            finding: ("switched off", "ACTION = RETRY"),
            proof: FREE,
            ..TRIAL
        }],
        FixKind::EnableActivation => vec![Trial {
            fault: &[
                READER,
                (
                    Server,
                    "ALTER QUEUE [$queue] WITH ACTIVATION (PROCEDURE_NAME = Reader, MAX_QUEUE_READERS = 0, EXECUTE AS OWNER)",
                ),
                SEND,
            ],
            finding: ("activation is off", "MAX_QUEUE_READERS = 1"),
            reads_the_queue: true,
            proof: TAKEN,
            ..TRIAL
        }],
        FixKind::LiftQueueLimit => vec![Trial {
            fault: &[(Server, "ALTER QUEUE [$queue] WITH MAX_MESSAGES = 1"), SEND],
            finding: ("is full", "MAX_MESSAGES = OFF"),
            loss: Some("that limit"),
            ..TRIAL
        }],
        FixKind::ResumeGroup => vec![Trial {
            fault: &[
                (Server, "ALTER QUEUE [$queue] WITH POISON_MESSAGE_HANDLING (ACTION = PARK, MAX_ATTEMPTS = 1)"),
                SEND,
                (Server, "$arrived; BEGIN TRAN; RECEIVE @n = 1 FROM [$queue] WHERE conversation_handle = @h; ROLLBACK"),
            ],
            diagnosed_at: Server,
            finding: ("is parked", "RESUME"),
            ..TRIAL
        }],
        FixKind::KillSession => vec![Trial {
            fault: &[
                SEND,
                (Server, "$arrived; BEGIN TRAN; RECEIVE @n = 1 FROM [$queue] WHERE conversation_handle = @h"),
            ],
            diagnosed_at: Server,
            finding: ("has held the conversation group", "KILL"),
            loss: Some("its transaction"),
            proof: FREE,
            ..TRIAL
        }],
        FixKind::EndConversation => vec![Trial {
            fault: &[SEND, (Server, "$arrived; END CONVERSATION @h WITH CLEANUP")],
            finding: ("is gone", "END CONVERSATION"),
            loss: Some("this end of the conversation"),
            proof: &[(Client, "WHILE (SELECT COUNT(*) FROM sys.conversation_endpoints) > 2 WAITFOR DELAY '0:0:0.05'")],
            ..TRIAL
        }],
        // The last of them has an unread message, which must stay.
        FixKind::EndLeaked => vec![Trial {
            fault: &[(
                Client,
                "ALTER SERVICE [$from] (ADD CONTRACT [$contract]);
                WHILE @n <= 110
                BEGIN
                    BEGIN DIALOG @h FROM SERVICE [$from] TO SERVICE '$from' ON CONTRACT [$contract];
                    SEND ON CONVERSATION @h ('ill');
                    END CONVERSATION @h;
                    SELECT @h = conversation_handle FROM [$queue] WHERE message_body = CAST('ill' AS varbinary(3));
                    IF @n < 110 RECEIVE TOP (1) @h = conversation_handle FROM [$queue] WHERE conversation_handle = @h;
                    SET @n += 1;
                END",
            )],
            finding: ("leaks endpoints", "END CONVERSATIONS"),
            loss: Some("unread EndDialogs"),
            proof: &[REPLY_ARRIVED],
            ..TRIAL
        }],
    }
}

/// In each, another service has the same name or nearly, and must go on getting its messages.
fn new_routes() -> Vec<Trial> {
    let on_the_same_node = Trial {
        fault: &[
            (Server, "DROP ROUTE [$route]; CREATE QUEUE Own; CREATE SERVICE [$from] ON QUEUE Own ([DEFAULT])"),
            SEND,
            REPLY,
        ],
        finding: ("has no route back", "CREATE ROUTE"),
        proof: &[
            REPLY_ARRIVED,
            (
                Server,
                "BEGIN DIALOG @h FROM SERVICE [$to] TO SERVICE '$from'; SEND ON CONVERSATION @h; WAITFOR (RECEIVE * FROM Own)",
            ),
        ],
        ..TRIAL
    };
    let on_another_node = Trial {
        fault: &[
            (Neighbour, "CREATE SERVICE [$from] ON QUEUE [$queue] ([DEFAULT])"),
            (Server, "ALTER ROUTE [$route] WITH ADDRESS = '$neighbour_address'"),
            SEND,
            REPLY,
        ],
        finding: ("is another database's", "CREATE ROUTE"),
        proof: &[
            REPLY_ARRIVED,
            (Server, "BEGIN DIALOG @h FROM SERVICE [$to] TO SERVICE '$from'; SEND ON CONVERSATION @h ('ill')"),
            (Neighbour, "$arrived"),
        ],
        ..TRIAL
    };
    let in_another_case = Trial {
        fault: &[
            (Server, "CREATE SERVICE [$TO] ON QUEUE Aside ([DEFAULT])"),
            (Client, "ALTER ROUTE [$route] WITH SERVICE_NAME = '$TO'; $send"),
        ],
        finding: ("another case", "CREATE ROUTE"),
        proof: &[
            ARRIVED,
            (Client, "BEGIN DIALOG @h FROM SERVICE [$from] TO SERVICE '$TO'; SEND ON CONVERSATION @h"),
            ALL_DELIVERED,
        ],
        ..TRIAL
    };
    vec![on_the_same_node, on_another_node, in_another_case]
}

fn changes_a_node(kind: &FixKind) -> bool {
    matches!(kind, FixKind::StartEndpoint | FixKind::EnableForwarding | FixKind::CreateForwarder)
}

async fn run_on_one_cluster(kinds: impl IntoIterator<Item = FixKind>) -> Result<()> {
    let cluster = Cluster::start(["shop", "depot", "branch"]).await?;
    let mut all = Vec::new();
    for kind in kinds {
        ensure!(!trials(kind).is_empty(), "{kind:?} has no trial");
        all.extend(trials(kind).into_iter().map(|trial| (kind, trial)));
    }
    let runs = all.into_iter().enumerate().map(async |(number, (kind, trial))| {
        trial.run(&cluster.nodes, number).await.with_context(|| format!("{kind:?}, for {:?}", trial.finding))
    });
    stream::iter(runs).buffer_unordered(TRIALS_AT_ONCE).try_collect().await
}

#[tokio::test]
async fn each_fix_of_a_database_runs_as_printed_and_harms_no_other_dialog() -> Result<()> {
    run_on_one_cluster(FixKind::iter().filter(|kind| !changes_a_node(kind))).await
}

#[tokio::test]
async fn each_fix_of_a_node_runs_as_printed_and_harms_no_other_dialog() -> Result<()> {
    for kind in FixKind::iter().filter(changes_a_node) {
        run_on_one_cluster([kind]).await?;
    }
    Ok(())
}
