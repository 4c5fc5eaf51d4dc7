//! The views of sessions, their connections and requests, and who blocks whom. None takes a lock or asks an actor.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use duologue_txn::catalog::{Class, Permission, Securable, Sid};
use duologue_txn::{LockMode, LockWait, Timestamp, TransactionId};
use duologue_values::SqlType::{self, Bit, DateTime, Int, SmallInt, UniqueIdentifier};
use duologue_values::{Result, Text, Value};
use foldhash::{HashMap, HashSet};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::broker::local_datetime;
use super::{DESCRIPTION, NAME, SystemView, TableFunction, ViewRequest, view};
use crate::catalog::names;
use crate::catalog::rights::Rights;
use crate::query::context::Context;
use crate::request::Connection;
use crate::state::client::Client;
use crate::state::options::Options;
use crate::state::presence::{Activity, Presence};
use crate::system::lock_resource::Resources;

const STATUS: SqlType = SqlType::nvarchar(30);
const SID: SqlType = SqlType::varbinary(85);
const PADDED_NAME: SqlType = SqlType::NChar(128);

const ADDRESS: SqlType = SqlType::varchar(48);
const HANDLE: SqlType = SqlType::varbinary(64);

/// A view that ends with the columns of a session's options.
macro_rules! options_view {
    ($name:literal, for $session:ident in $source:expr; $($first:tt)*) => {
        view! { "sys".$name, for $session in $source;
            $($first)*
            text_size: Int => $session.options.text_size;
            language: NAME, nullable => $session.options.language.name();
            date_format: SqlType::nvarchar(3), nullable => $session.options.calendar.order.name();
            date_first: SmallInt => $session.options.calendar.first_day.number_from_monday();
            quoted_identifier: Bit => $session.options.quoted_identifier;
            transaction_isolation_level: SmallInt => $session.options.isolation as i16 + 1;
            lock_timeout: Int => $session.options.lock_timeout;
            deadlock_priority: Int => 0;
        }
    };
}

pub(crate) const VIEWS: &[SystemView] = &[
    options_view! { "dm_exec_sessions", for session in sessions;
        session_id: SmallInt => session.number;
        login_time: DateTime => local_datetime(session.login_time);
        host_name: NAME, nullable => session.client.as_ref().map(|client| client.host.clone());
        program_name: NAME, nullable => session.client.as_ref().map(|client| client.application.clone());
        host_process_id: Int, nullable => session.connection().map(|(_, it)| it.process_id.cast_signed());
        client_interface_name: NAME, nullable => session.connection().map(|(_, it)| &*it.interface);
        security_id: SID => session.sid.0.clone();
        login_name: NAME => &*session.login;
        status: STATUS => if session.activity == Activity::Idle { "sleeping" } else { "running" };
        last_request_start_time: DateTime => local_datetime(session.started);
        last_request_end_time: DateTime, nullable => session.presence.since(Activity::Idle).map(local_datetime);
        is_user_process: Bit => !session.is_activated;
        original_security_id: SID => session.sid.0.clone();
        original_login_name: NAME => &*session.login;
        database_id: SmallInt, nullable => session.database;
        authenticating_database_id: Int, nullable => duologue_txn::DatabaseId::MASTER.0;
        open_transaction_count: Int => session.transaction_count;
    },
    options_view! { "dm_exec_requests", for session in requests;
        session_id: SmallInt => session.number;
        request_id: Int => 0;
        start_time: DateTime => local_datetime(session.started);
        status: STATUS => session.status();
        command: SqlType::nvarchar(32) => session.command();
        sql_handle: HANDLE, nullable => session.handle();
        // These two stand for the whole text.
        statement_start_offset: Int, nullable => 0;
        statement_end_offset: Int, nullable => -1;
        database_id: SmallInt, nullable => session.database;
        user_id: Int => session.user;
        connection_id: UniqueIdentifier, nullable => session.connection().map(|(id, _)| *id);
        blocking_session_id: SmallInt, nullable => session.blocker;
        wait_type: DESCRIPTION, nullable => session.wait_type();
        wait_time: Int => session.wait_time();
        wait_resource: SqlType::nvarchar(256) => session.resource.clone();
        open_transaction_count: Int => session.transaction_count;
        transaction_id: SqlType::BigInt => session.transaction.0.cast_signed();
        // These are not measured. The usual query for what is running names them.
        plan_handle: HANDLE, nullable => Value::Null;
        cpu_time: Int, nullable => Value::Null;
        reads: SqlType::BigInt, nullable => Value::Null;
        writes: SqlType::BigInt, nullable => Value::Null;
        logical_reads: SqlType::BigInt, nullable => Value::Null;
        percent_complete: SqlType::Real, nullable => Value::Null;
        total_elapsed_time: Int => milliseconds(session.now.since(session.started));
    },
    view! { "sys"."dm_os_waiting_tasks", for session in waiters;
        session_id: SmallInt, nullable => session.number;
        exec_context_id: Int, nullable => 0;
        wait_duration_ms: SqlType::BigInt, nullable => session.wait_time();
        wait_type: DESCRIPTION, nullable => session.wait_type();
        resource_address: SqlType::varbinary(8), nullable => session.lock_wait.as_ref().map(|wait| wait.waiter.0.to_be_bytes().to_vec());
        blocking_session_id: SmallInt, nullable => Some(session.blocker).filter(|blocker| *blocker != 0);
        resource_description: SqlType::nvarchar(3072), nullable => session.lock_wait.as_ref().map(|_| session.resource.clone());
    },
    view! { "sys"."dm_exec_connections", for (session, (id, connection)) in connections;
        session_id: Int, nullable => session.number;
        most_recent_session_id: Int, nullable => session.number;
        connect_time: DateTime => local_datetime(session.login_time);
        net_transport: SqlType::nvarchar(40) => "TCP";
        protocol_type: SqlType::nvarchar(40), nullable => "TSQL";
        protocol_version: Int, nullable => connection.protocol_version.cast_signed();
        encrypt_option: SqlType::nvarchar(40) => if connection.is_encrypted { "TRUE" } else { "FALSE" };
        auth_scheme: SqlType::nvarchar(40) => "SQL";
        net_packet_size: Int, nullable => connection.packet_size;
        client_net_address: ADDRESS, nullable => connection.client.ip().to_canonical().to_string();
        client_tcp_port: Int, nullable => connection.client.port();
        local_net_address: ADDRESS, nullable => connection.local.ip().to_canonical().to_string();
        local_tcp_port: Int, nullable => connection.local.port();
        connection_id: UniqueIdentifier => id;
        parent_connection_id: UniqueIdentifier, nullable => Value::Null;
        most_recent_sql_handle: HANDLE, nullable => session.handle();
    },
    view! { "sys"."dm_tran_session_transactions", for session in transactions;
        session_id: Int => i32::from(session.number);
        transaction_id: SqlType::BigInt => session.transaction.0.cast_signed();
        is_user_transaction: Bit => session.transaction_count > 0;
        open_transaction_count: Int => session.transaction_count;
    },
    view! { "duologue"."queue_readers", for Reader { session, schema, queue, state } in readers;
        schema_name: NAME => &*schema;
        queue_name: NAME => &*queue;
        session_id: SmallInt => session.number;
        state: DESCRIPTION => state;
        is_activated: Bit => session.is_activated;
        login_name: NAME => &*session.login;
        host_name: NAME, nullable => session.client.as_ref().map(|client| client.host.clone());
        program_name: NAME, nullable => session.client.as_ref().map(|client| client.application.clone());
        request_seconds: Int => milliseconds(session.now.since(session.started)) / 1000;
    },
    view! { "sys"."sysprocesses", for session in sessions;
        spid: SmallInt => session.number;
        blocked: SmallInt => session.blocker;
        waittime: SqlType::BigInt => session.wait_time();
        lastwaittype: SqlType::NChar(32) => padded(session.wait_type().unwrap_or("MISCELLANEOUS"), 32);
        dbid: SmallInt, nullable => session.database;
        uid: SmallInt, nullable => i16::try_from(session.user).ok();
        login_time: DateTime => local_datetime(session.login_time);
        last_batch: DateTime => local_datetime(session.started);
        ecid: SmallInt => 0;
        open_tran: SmallInt => i16::try_from(session.transaction_count).unwrap_or(i16::MAX);
        status: SqlType::NChar(30) => padded(session.status(), 30);
        hostname: PADDED_NAME => padded(session.client.as_ref().map_or("", |client| &client.host), 128);
        program_name: PADDED_NAME => padded(session.client.as_ref().map_or("", |client| &client.application), 128);
        cmd: SqlType::NChar(26) => padded(session.command(), 26);
        loginame: PADDED_NAME => padded(&session.login, 128);
        sql_handle: SqlType::Binary(20) => session.handle();
        request_id: Int => 0;
    },
];

pub(crate) const SQL_TEXT: TableFunction = TableFunction {
    parameters: &[HANDLE],
    view: view! { "sys"."dm_exec_sql_text", for (presence, text) in text_of_handle;
        dbid: SmallInt, nullable => i16::try_from(presence.database().0).ok();
        objectid: Int, nullable => Value::Null;
        number: SmallInt, nullable => Value::Null;
        encrypted: Bit => false;
        text: SqlType::NVARCHAR_MAX, nullable => text;
    },
};

pub(crate) const INPUT_BUFFER: TableFunction = TableFunction {
    parameters: &[SmallInt, Int],
    view: view! { "sys"."dm_exec_input_buffer", for presence in |cx, request: &ViewRequest| Result::<_>::Ok(seen(cx, request.arguments[0].as_int()));
        event_type: SqlType::nvarchar(256) => "Language Event";
        parameters: SmallInt => 0;
        event_info: SqlType::NVARCHAR_MAX, nullable => presence.input();
    },
};

/// One session at one moment.
struct Sighting {
    number: u16,
    presence: Arc<Presence>,
    now: Timestamp,
    /// Its latest request, or else its login.
    started: Timestamp,
    options: Options,
    login: Arc<str>,
    sid: Sid,
    user: i32,
    login_time: Timestamp,
    client: Option<Client>,
    is_activated: bool,
    database: Option<i16>,
    activity: Activity,
    transaction_count: u32,
    /// The latest that it began.
    transaction: TransactionId,
    lock_wait: Option<LockWait>,
    /// What that is for, or else empty.
    resource: Text,
    /// 0 if it waits for no lock, or for one that no session holds.
    blocker: u16,
}

impl Sighting {
    fn wait_type(&self) -> Option<&'static str> {
        match (self.lock_wait.as_ref().map(|wait| wait.mode), self.activity) {
            (Some(LockMode::Shared), _) => Some("LCK_M_S"),
            (Some(LockMode::Update), _) => Some("LCK_M_U"),
            (Some(LockMode::Exclusive), _) => Some("LCK_M_X"),
            (None, Activity::AwaitingTime) => Some("WAITFOR"),
            (None, Activity::AwaitingMessage) => Some("BROKER_RECEIVE_WAITFOR"),
            (None, Activity::AwaitingClient) => Some("ASYNC_NETWORK_IO"),
            (None, Activity::Idle | Activity::Running) => None,
        }
    }

    fn status(&self) -> &'static str {
        match self.activity {
            Activity::Idle => "sleeping",
            _ if self.wait_type().is_some() => "suspended",
            _ => "running",
        }
    }

    fn command(&self) -> &'static str {
        match self.activity {
            Activity::Idle => "AWAITING COMMAND",
            Activity::Running | Activity::AwaitingClient => "EXECUTE",
            Activity::AwaitingTime | Activity::AwaitingMessage => "WAITFOR",
        }
    }

    fn wait_time(&self) -> i32 {
        let since = self.wait_type().and_then(|_| self.presence.since(self.activity));
        let own = since.map(|since| self.now.since(since));
        milliseconds(self.lock_wait.as_ref().map(|wait| wait.waited).or(own).unwrap_or_default())
    }

    fn connection(&self) -> Option<&(Uuid, Connection)> {
        self.client.as_ref()?.connection.as_deref()
    }

    fn handle(&self) -> Vec<u8> {
        handle(self.number, &self.presence.input())
    }
}

fn milliseconds(span: Duration) -> i32 {
    span.as_millis().try_into().unwrap_or(i32::MAX)
}

/// The session's number and a digest, so that a handle never gives a later text of that session.
fn handle(session: u16, text: &str) -> Vec<u8> {
    [&session.to_be_bytes(), &Sha256::digest(text)[..18]].concat()
}

fn text_of_handle(cx: &Context<'_>, request: &ViewRequest) -> Result<Option<(Arc<Presence>, String)>> {
    let Some(given @ &[high, low, ..]) = request.arguments[0].as_binary().map(|given| &given[..]) else {
        return Ok(None);
    };
    let number = u16::from_be_bytes([high, low]);
    let found = seen(cx, Some(number.into())).map(|presence| (presence.clone(), presence.input()));
    Ok(found.filter(|(_, text)| handle(number, text) == given))
}

fn sees_all(cx: &Context<'_>) -> bool {
    cx.session.rights().server_token().permits(Permission::ViewServerState, Securable::SERVER)
}

fn seen(cx: &Context<'_>, number: Option<i64>) -> Option<Arc<Presence>> {
    let number = u16::try_from(number?).ok().filter(|number| *number == cx.session.id.number() || sees_all(cx))?;
    cx.session.node.roster.find(number)
}

pub(super) fn padded(text: &str, width: usize) -> Text {
    [text, &" ".repeat(width.saturating_sub(text.encode_utf16().count()))].concat().into()
}

fn sessions(cx: &Context<'_>, _: &ViewRequest) -> Result<Vec<Sighting>> {
    let node = &cx.session.node;
    let members = node.roster.all();
    let activated: HashSet<_> = node.tasks.running().into_iter().map(|task| task.session).collect();
    let waits: HashMap<_, _> =
        node.broker().kernel().lock_waits().into_iter().map(|wait| (wait.waiter, wait)).collect();
    let owners: HashMap<_, _> =
        members.iter().flat_map(|(number, presence)| presence.lock_holders().map(|holder| (holder, *number))).collect();
    let rights = cx.session.rights();
    let (sees_all, mut resources) = (sees_all(cx), Resources::new(&rights.catalog));
    let seen = members.into_iter().filter(|(number, _)| sees_all || *number == cx.session.id.number());
    let sightings = seen.filter_map(|(number, presence)| {
        let ((login, sid), own) =
            (presence.login().account(&rights.catalog)?, Rights::of(rights.catalog.clone(), presence.login()));
        let lock_wait = presence.lock_holders().iter().find_map(|holder| waits.get(holder)).cloned();
        Some(Sighting {
            number,
            now: SystemTime::now().into(),
            started: presence.since(Activity::Running).unwrap_or(presence.login_time),
            options: presence.options(),
            resource: lock_wait
                .as_ref()
                .map(|wait| Text::from(resources.of(wait.key.as_ref()).summary()).slice(0..256))
                .unwrap_or_default(),
            user: rights
                .catalog
                .database(presence.database())
                .ok()
                .and_then(|database| own.user_in(database))
                .map_or(0, i32::from),
            login,
            sid,
            login_time: presence.login_time,
            client: presence.client(),
            is_activated: activated.contains(&number),
            database: presence.database().0.try_into().ok(),
            activity: presence.activity(),
            transaction_count: presence.transaction_count(),
            transaction: presence.transaction(),
            blocker: lock_wait.as_ref().and_then(|wait| owners.get(&wait.blocker)).copied().unwrap_or(0),
            lock_wait,
            presence,
        })
    });
    Ok(sightings.collect())
}

fn transactions(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<Sighting>> {
    Ok(sessions(cx, request)?.into_iter().filter(|session| session.transaction_count > 0).collect())
}

fn requests(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<Sighting>> {
    Ok(sessions(cx, request)?.into_iter().filter(|session| session.activity != Activity::Idle).collect())
}

fn waiters(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<Sighting>> {
    Ok(sessions(cx, request)?.into_iter().filter(|session| session.wait_type().is_some()).collect())
}

fn connections(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(Sighting, (Uuid, Connection))>> {
    let connected = |session: Sighting| session.connection().cloned().map(|connection| (session, connection));
    Ok(sessions(cx, request)?.into_iter().filter_map(connected).collect())
}

/// A session whose latest RECEIVE was from a queue of the database.
struct Reader {
    session: Sighting,
    schema: String,
    queue: Arc<str>,
    state: &'static str,
}

fn readers(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<Reader>> {
    let (database, rights) = (request.database(cx)?, cx.session.rights());
    let reader = |session: Sighting| {
        let reading = session.presence.reading().filter(|reading| reading.database == database.id)?;
        let queue =
            &database.object(reading.queue).filter(|_| rights.sees(&database, Class::Object.of(reading.queue)))?.name;
        let state = match session.activity {
            Activity::AwaitingMessage => "WAITING",
            _ if session.transaction_count > 0 && session.transaction == reading.transaction => "IN_TRANSACTION",
            Activity::Idle => "IDLE",
            _ => "RUNNING",
        };
        Some(Reader {
            session,
            schema: names::schema_name(&database, queue.schema)?.to_owned(),
            queue: queue.name.clone(),
            state,
        })
    };
    Ok(sessions(cx, request)?.into_iter().filter_map(reader).collect())
}
