//! The broker's system views.

pub(super) mod activation;
pub(super) mod catalog;
pub(crate) mod conversations;
pub(crate) mod dead_letters;
pub(super) mod forwarding;
pub(super) mod health;
pub(super) mod network;
pub(super) mod notifications;
pub(super) mod schema_collections;
pub(crate) mod set_aside;
pub(super) mod topics;

use bytes::Bytes;
use chrono::{DateTime, Local, NaiveDate, NaiveDateTime};
use duologue_txn::Timestamp;
use duologue_values::{SqlType, Value, convert};

pub(crate) fn body_value(body: &Bytes) -> Value {
    (!body.is_empty()).then(|| body.clone()).into()
}

pub(crate) fn utc_datetime(time: Timestamp) -> Value {
    datetime(instant(time).naive_utc())
}

pub(crate) fn local_datetime(time: Timestamp) -> Value {
    datetime(instant(time).with_timezone(&Local).naive_local())
}

/// SQL Server shows a time that is not set as the first day of 1900.
fn utc_datetime_or_unset(time: Option<Timestamp>) -> Value {
    let unset = || NaiveDate::from_ymd_opt(1900, 1, 1).and_then(|day| day.and_hms_opt(0, 0, 0)).into();
    time.map_or_else(unset, utc_datetime)
}

/// A peer can send any expiry time, so it is kept within the years of `datetime`.
fn instant(time: Timestamp) -> DateTime<chrono::Utc> {
    const DECEMBER_9999: u64 = 253_399_622_400_000;
    DateTime::from_timestamp_millis(time.0.min(DECEMBER_9999).cast_signed()).unwrap_or_default()
}

fn datetime(time: NaiveDateTime) -> Value {
    convert(time.into(), SqlType::DateTime2(3), SqlType::DateTime).unwrap_or_default()
}
