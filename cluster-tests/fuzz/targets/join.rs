//! Any bytes, as the request of a node that wants to join, as the first node's response, and as a token.

#![no_main]
// Depending on duologue-transport would instrument QUIC and TLS.
#![allow(dead_code)]

#[path = "../../../transport/src/address.rs"]
mod address;
#[path = "../../../transport/src/join/message.rs"]
mod message;
#[path = "../../../transport/src/name.rs"]
mod name;

use message::{Request, Response, Token, decode, encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some(request) = read::<Request>(input) {
        // It goes into a certificate and the log.
        assert!(request.name.as_str().bytes().all(|byte| byte.is_ascii_graphic()), "a name is not plain");
    }
    read::<Response>(input);
    let typed = str::from_utf8(input).ok().and_then(|text| text.parse().ok());
    // A port that was left out is spelt, so a token may grow past the limit.
    for token in
        [decode::<Token>(input), typed].into_iter().flatten().filter(|token| encode(token).len() <= message::MAX_BYTES)
    {
        assert!(token.to_string().parse() == Ok(token), "printing changes a token");
    }
});

fn read<T: Serialize + DeserializeOwned + PartialEq>(input: &[u8]) -> Option<T> {
    let message = decode(input)?;
    assert!(decode(&encode(&message)).as_ref() == Some(&message), "encoding changes a message");
    Some(message)
}
