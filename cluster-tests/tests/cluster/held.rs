//! Every cause for which a message is held between two nodes, and the Error that BROKER_MISMATCH ERROR makes of it.
//!
//! A peer of another CA is in `delivery.rs`, and the routes of the far `msdb` are in `routes.rs`.

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Cluster, Node, Ports};
use futures_util::future::try_join_all;

use crate::side::{Dialog, Side};

/// Which of its dialog's messages is held.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Leg {
    First,
    Later,
    Reply,
}

/// In the texts, `$to` and `$from` are the services, and [`Trial::fill`] has the other names.
#[derive(Clone, Copy)]
struct Cause {
    what: &'static str,
    legs: &'static [Leg],
    is_at_sender: bool,
    breaking: &'static str,
    mending: &'static str,
    /// It lies in the contract, which cannot change under a running dialog.
    is_in_contract: bool,
    gives_guid: bool,
    status: &'static [&'static str],
    /// For an initiator and for a target.
    codes: Option<[&'static str; 2]>,
    /// A service that the sender can still reach.
    unaffected: Option<&'static str>,
}

const AT_RECEIVER: Cause = Cause {
    what: "",
    legs: &[Leg::First, Leg::Later, Leg::Reply],
    is_at_sender: false,
    breaking: "",
    mending: "",
    is_in_contract: false,
    gives_guid: false,
    status: &[],
    codes: None,
    unaffected: Some("Aside"),
};
const AT_SENDER: Cause = Cause { is_at_sender: true, ..AT_RECEIVER };
const IN_CONTRACT: Cause = Cause {
    mending: "BEGIN TRAN; $drop_chat CREATE CONTRACT Chat (Memo SENT BY ANY, [DEFAULT] SENT BY ANY); $list_chat COMMIT",
    is_in_contract: true,
    status: &["'Memo'"],
    unaffected: Some("$to"),
    ..AT_RECEIVER
};
const NO_SERVICE: Cause = Cause {
    what: "the service is missing",
    legs: &[Leg::First],
    breaking: "DROP SERVICE $to",
    mending: "CREATE SERVICE $to ON QUEUE Inbox (Chat)",
    status: &["'$to'"],
    ..AT_RECEIVER
};
const ROUTE_AGAIN: &str = "CREATE ROUTE Far WITH SERVICE_NAME = '$to', ADDRESS = '$receiving_node'";
const ADDRESS_AGAIN: &str = "ALTER ROUTE Far WITH ADDRESS = '$receiving_node'";

const CAUSES: &[Cause] = &[
    Cause {
        what: "the sender's broker is disabled",
        breaking: "ALTER DATABASE CURRENT SET DISABLE_BROKER",
        mending: "ALTER DATABASE CURRENT SET ENABLE_BROKER",
        status: &["'$fromDb'"],
        unaffected: None,
        ..AT_SENDER
    },
    Cause {
        what: "there is no route",
        breaking: "DROP ROUTE Far; DROP ROUTE AutoCreatedLocal",
        mending: ROUTE_AGAIN,
        status: &["'$to'", "route"],
        ..AT_SENDER
    },
    Cause {
        what: "only a LOCAL route matches",
        breaking: "DROP ROUTE Far",
        mending: ROUTE_AGAIN,
        gives_guid: true,
        status: &["'$to'", "$guid", "route"],
        ..AT_SENDER
    },
    Cause {
        what: "the node is down",
        breaking: "ALTER ROUTE Far WITH ADDRESS = 'QUIC://$silent'",
        mending: ADDRESS_AGAIN,
        status: &["$silent"],
        ..AT_SENDER
    },
    Cause {
        what: "no database there has the GUID",
        breaking: "ALTER ROUTE Far WITH ADDRESS = '$sending_node'",
        mending: ADDRESS_AGAIN,
        gives_guid: true,
        status: &["$guid"],
        ..AT_SENDER
    },
    Cause {
        what: "the receiver's broker is disabled",
        breaking: "ALTER DATABASE CURRENT SET DISABLE_BROKER",
        mending: "ALTER DATABASE CURRENT SET ENABLE_BROKER",
        status: &["'$toDb'"],
        ..AT_RECEIVER
    },
    Cause {
        what: "the receiver's broker is disabled, which comes before its missing service",
        breaking: "DROP SERVICE $to; ALTER DATABASE CURRENT SET DISABLE_BROKER",
        mending: "CREATE SERVICE $to ON QUEUE Inbox (Chat); ALTER DATABASE CURRENT SET ENABLE_BROKER",
        gives_guid: true,
        status: &["'$toDb'"],
        ..NO_SERVICE
    },
    NO_SERVICE,
    Cause { what: "the GUID's database lacks the service", gives_guid: true, codes: Some(["-8490"; 2]), ..NO_SERVICE },
    Cause {
        what: "the contract is missing",
        legs: &[Leg::First],
        breaking: "$drop_chat",
        mending: "CREATE CONTRACT Chat (Memo SENT BY ANY, [DEFAULT] SENT BY ANY); $list_chat",
        status: &["'Chat'"],
        codes: Some(["-8425"; 2]),
        ..IN_CONTRACT
    },
    Cause {
        what: "the service does not list the contract",
        legs: &[Leg::First],
        breaking: "ALTER SERVICE $to (DROP CONTRACT Chat)",
        mending: "$list_chat",
        status: &["'Chat'", "'$to'"],
        codes: Some(["-8408"; 2]),
        ..IN_CONTRACT
    },
    Cause {
        what: "the type is missing",
        breaking: "$drop_chat DROP MESSAGE TYPE Memo; CREATE CONTRACT Chat ([DEFAULT] SENT BY ANY); $list_chat",
        mending: "BEGIN TRAN; $drop_chat CREATE MESSAGE TYPE Memo;
            CREATE CONTRACT Chat (Memo SENT BY ANY, [DEFAULT] SENT BY ANY); $list_chat COMMIT",
        codes: Some(["-8428"; 2]),
        ..IN_CONTRACT
    },
    Cause {
        what: "the type is not in the contract",
        breaking: "$drop_chat CREATE CONTRACT Chat ([DEFAULT] SENT BY ANY); $list_chat",
        codes: Some(["-8498"; 2]),
        ..IN_CONTRACT
    },
    Cause {
        what: "SENT BY disagrees",
        breaking: "$drop_chat CREATE CONTRACT Chat (Memo SENT BY $receiving_role, [DEFAULT] SENT BY ANY); $list_chat",
        codes: Some(["-8457", "-8437"]),
        ..IN_CONTRACT
    },
    Cause {
        what: "the validations differ, which comes before the body",
        breaking: "ALTER MESSAGE TYPE Memo VALIDATION = WELL_FORMED_XML",
        mending: "ALTER MESSAGE TYPE Memo VALIDATION = NONE",
        is_in_contract: false,
        codes: Some(["-8430"; 2]),
        ..IN_CONTRACT
    },
    Cause {
        what: "the queue is off",
        breaking: "ALTER QUEUE Inbox WITH STATUS = OFF",
        mending: "ALTER QUEUE Inbox WITH STATUS = ON",
        status: &["'Inbox'"],
        ..AT_RECEIVER
    },
];

struct Trial {
    cause: Cause,
    leg: Leg,
    sender: Side,
    receiver: Side,
    guid: String,
    silent: Ports,
}

impl Trial {
    async fn new(nodes: &[Node; 2], name: &str, cause: Cause, leg: Leg) -> Result<Self> {
        let [client, server] = Side::pair(nodes, name).await?;
        let (mut sender, mut receiver) = if leg == Leg::Reply { (server, client) } else { (client, server) };
        sender
            .run(&format!("CREATE ROUTE Aside WITH SERVICE_NAME = 'Aside', ADDRESS = '{}'", receiver.address))
            .await?;
        Ok(Self { cause, leg, guid: receiver.guid().await?, sender, receiver, silent: Ports::reserve()? })
    }

    fn fill(&self, text: &str) -> String {
        let names = [
            ("$drop_chat", "ALTER SERVICE $to (DROP CONTRACT Chat); DROP CONTRACT Chat;"),
            ("$list_chat", "ALTER SERVICE $to (ADD CONTRACT Chat);"),
            ("$to", &self.receiver.service),
            ("$from", &self.sender.service),
            ("$guid", &self.guid),
            ("$silent", &self.silent.quic.to_string()),
            ("$sending_node", &self.sender.address),
            ("$receiving_node", &self.receiver.address),
            ("$receiving_role", if self.leg == Leg::Reply { "INITIATOR" } else { "TARGET" }),
        ];
        names.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    async fn change(&mut self, batch: &str) -> Result<()> {
        let batch = self.fill(batch);
        if self.cause.is_at_sender { &mut self.sender } else { &mut self.receiver }.run(&batch).await
    }

    /// Brings the cause about, and sends a message that meets it with one behind that need not.
    async fn send_two(&mut self) -> Result<Dialog> {
        if self.cause.is_in_contract {
            self.change(self.cause.breaking).await?;
        }
        let target = self.fill(if self.cause.gives_guid { "'$to', '$guid'" } else { "'$to'" });
        let dialog = match self.leg {
            Leg::First => self.sender.begin(&format!("{target} ON CONTRACT Chat")).await?,
            Leg::Later => self.sender.converse(&mut self.receiver).await?,
            Leg::Reply => self.receiver.converse(&mut self.sender).await?,
        };
        if !self.cause.is_in_contract {
            self.change(self.cause.breaking).await?;
        }
        let both = "SEND ON CONVERSATION @h MESSAGE TYPE Memo ('one'); SEND ON CONVERSATION @h ('two');";
        self.sender.on(&dialog, &format!("BEGIN TRAN; {both} COMMIT")).await.map(|()| dialog)
    }

    async fn holds_until_mended(mut self) -> Result<()> {
        // Where the option makes no difference, it is on to show that.
        if self.cause.codes.is_none() {
            self.sender.run("ALTER DATABASE CURRENT SET BROKER_MISMATCH ERROR").await?;
        }
        let dialog = self.send_two().await?;
        let words: Vec<_> = self.cause.status.iter().map(|word| self.fill(word)).collect();
        self.sender.expect_held(&dialog, 2, &words).await?;
        ensure!(self.receiver.sql.count("Inbox").await? == 0, "a message has passed the held one");
        if let Some(service) = self.cause.unaffected {
            let other = self.sender.begin(&format!("'{}'", self.fill(service))).await?;
            self.sender.send(&other, "other").await?;
            self.sender.expect_unsent(&other, 0).await?;
        }
        self.sender.expect_state(&dialog, "CO").await?;
        self.receiver.expect_state(&dialog, if self.leg == Leg::First { "gone" } else { "CO" }).await?;

        self.change(self.cause.mending).await?;
        if self.cause.is_in_contract && self.leg != Leg::First {
            // A retry that crosses the Error on its way is told only that the far side has failed.
            let error = self.sender.receive(&dialog, 1).await?;
            ensure!(error == ["-8487"] || error == ["-8462"], "the sender received {error:?}");
            return self.receiver.expect(&dialog, &["-8487"]).await;
        }
        self.receiver.expect(&dialog, &["one", "two"]).await?;
        self.sender.expect_unsent(&dialog, 0).await?;
        self.sender.on(&dialog, "IF GET_TRANSMISSION_STATUS(@h) <> '' THROW 50000, 'a status is left', 1").await
    }

    async fn fails_with(mut self, code: &str) -> Result<()> {
        self.sender.run("ALTER DATABASE CURRENT SET BROKER_MISMATCH ERROR").await?;
        let dialog = self.send_two().await?;
        self.sender.expect(&dialog, &[code]).await?;
        self.sender.expect_state(&dialog, "ER").await?;
        match self.leg {
            Leg::First => self.receiver.expect_state(&dialog, "gone").await,
            Leg::Later | Leg::Reply => self.receiver.expect(&dialog, &[code]).await,
        }
    }
}

#[tokio::test]
async fn each_cause_holds_a_dialog_until_it_is_mended_or_fails_it_with_its_code() -> Result<()> {
    let cluster = Cluster::start(["shop", "depot"]).await?;
    let nodes = &cluster.nodes;
    try_join_all(nodes.iter().map(|node| Side::new(node, "Aside"))).await?;
    let cases = CAUSES.iter().flat_map(|cause| cause.legs.iter().map(|leg| (*cause, *leg)));
    let trials = cases.enumerate().map(async |(number, (cause, leg))| {
        let trial = Trial::new(nodes, &format!("Held{number}"), cause, leg).await?;
        trial.holds_until_mended().await.with_context(|| format!("{leg:?} message, held as {}", cause.what))?;
        let Some(codes) = cause.codes else { return Ok(()) };
        let trial = Trial::new(nodes, &format!("Failed{number}"), cause, leg).await?;
        let failed = trial.fails_with(codes[usize::from(leg == Leg::Reply)]).await;
        failed.with_context(|| format!("{leg:?} message, failed as {}", cause.what))
    });
    try_join_all(trials).await.map(drop)
}
