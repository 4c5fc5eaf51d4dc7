//! Any bytes, as a client's stream of packets or of MARS frames, and as the body of each kind of message that a client sends.

#![no_main]

// Depending on duologue-tds would instrument the whole engine, its store and its cluster, none of which decodes a
// client's bytes. So the codec's sources are compiled here, and this crate stands in for the engine with the two files
// of interface types that the codec uses. The rest of those files serves the server, and so is unused here.
extern crate self as duologue_engine;

#[allow(dead_code, unused_imports)]
#[path = "../../../node/tds/src/codec/mod.rs"]
mod codec;
#[allow(dead_code)]
#[path = "../../../node/engine/src/output.rs"]
mod output;
#[allow(dead_code)]
#[path = "../../../node/engine/src/request.rs"]
mod request;

use bytes::Bytes;
use codec::{
    Assembler, BulkReader, Calls, Header, Login, Message, MessageLimits, Multiplexer, PacketError, Prelogin,
    TransactionManagerRequest, Writer, decode_batch, decode_notification,
};
use duologue_tsql::ast::IsolationLevel;
use duologue_values::{SqlError, SqlType, Value};
use output::*;
use request::*;

const LIMITS: [MessageLimits; 2] = [MessageLimits::BeforeLogin(256), MessageLimits::Session { rpc: 2048, other: 128 }];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for limits in LIMITS {
        let whole = assemble(bytes, usize::MAX, limits);
        assert_eq!(whole, assemble(bytes, 5, limits), "how the bytes are split changes the messages");
        whole.0.iter().filter_map(|message| message.body.as_ref()).for_each(decode);
    }
    multiplex(bytes);
    // Most changes to an input spoil the length in its header, and would otherwise reach no decoder.
    decode(&Bytes::copy_from_slice(bytes.get(Header::LEN..).unwrap_or_default()));
});

fn assemble(bytes: &[u8], at_once: usize, limits: MessageLimits) -> (Vec<Message>, Option<PacketError>) {
    let (mut assembler, mut messages) = (Assembler::default(), Vec::new());
    for mut part in bytes.chunks(at_once) {
        while !part.is_empty() {
            match assembler.feed(&mut part, limits) {
                Ok(message) => messages.extend(message),
                Err(error) => return (messages, Some(error)),
            }
        }
    }
    (messages, None)
}

/// Serves each request with two packets, and checks that what comes out is whole frames of them.
fn multiplex(bytes: &[u8]) {
    const PACKET: [u8; 9] = [4, 1, 0, 9, 0, 0, 1, 0, 7];
    let mut multiplexer = Multiplexer::default();
    for (turn, part) in bytes.chunks(29).enumerate() {
        if multiplexer.feed(part, LIMITS[1]).is_err() {
            return;
        }
        let message = if turn % 3 == 0 { multiplexer.next_of_served() } else { multiplexer.next_request() };
        if let Some(body) = message.and_then(|message| message.body) {
            decode(&body);
            multiplexer.send(PACKET.repeat(2).into());
        }
        while let Some(frame) = multiplexer.next_frame() {
            assert_eq!(frame[4..8], (frame.len() as u32).to_le_bytes());
            assert!(frame.len() == 16 || frame[18..20] == (frame.len() as u16 - 16).to_be_bytes());
        }
    }
}

fn load(body: &[u8], at_once: usize) -> (Vec<BulkRow>, bool) {
    let (mut reader, mut rows) = (BulkReader::new(usize::MAX), Vec::new());
    let read = (1..).zip(body.chunks(at_once)).try_for_each(|(number, part)| {
        reader.push(part, number == body.len().div_ceil(at_once))?;
        while let Some(row) = reader.pop()? {
            rows.push(row);
        }
        Ok::<_, SqlError>(())
    });
    (rows, read.is_ok())
}

fn decode(body: &Bytes) {
    let _ = (Prelogin::decode(body), Login::decode(body), decode_batch(body), TransactionManagerRequest::decode(body));
    let _ = decode_notification(body);
    let whole = load(body, usize::MAX);
    assert_eq!(whole, load(body, 3), "how the bytes are split changes the rows");
    whole.0.into_iter().flatten().for_each(|(ty, value)| check_fits(ty, value));
    for argument in Calls::new(body).flatten().flat_map(|call| call.arguments) {
        check_fits(argument.ty, argument.value.unwrap_or(Value::Null));
        let Some(table) = argument.table else { continue };
        for row in table.rows {
            assert_eq!(row.len(), table.columns.len());
            table.columns.iter().zip(row).for_each(|(ty, value)| check_fits(ty.unwrap_or(SqlType::Null), value));
        }
    }
}

/// The engine trusts a value to be of its type. One that is can be sent back.
fn check_fits(ty: SqlType, value: Value) {
    if !value.is_null() {
        let output = OutputValue { position: 0, name: None, ty, value };
        assert_eq!(Writer::default().return_value(&output), Ok(()), "{output:?}");
    }
}
