//! Any bytes, as the stream from a peer: whole, and in pieces.

#![no_main]

// Depending on duologue-transport would instrument QUIC and TLS, and would not reach the buffer, which is private.
#[allow(dead_code)]
#[path = "../../../transport/src/frame.rs"]
mod frame;

use frame::{Frame, FrameBuffer, FrameError};

/// Enough to complete a payload that is too large to be copied, which no input of the fuzzer's is.
static FILLER: [u8; 70 << 10] = [1; 70 << 10];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[piece, filler_at], bytes)) = input.split_first_chunk() else { return };
    let (stream, piece) = match bytes.split_at_checked(filler_at.into()) {
        Some((before, after)) => ([before, &FILLER, after].concat(), usize::from(piece) * 64 + 1200),
        None => (bytes.to_vec(), usize::from(piece) + 1),
    };
    let whole = gather(&stream, usize::MAX);
    assert!(whole == gather(&stream, piece), "how the bytes are split changes the frames");

    let frames = whole.0;
    let encoded = frame::encode(frames.clone()).expect("what was decoded can be encoded").concat();
    assert!(encoded.len() <= stream.len(), "the frames hold more than the stream did");
    assert!(gather(&encoded, piece) == (frames, None), "encoding changes the frames");
});

fn gather(stream: &[u8], at_once: usize) -> (Vec<Frame>, Option<FrameError>) {
    let (mut buffer, mut frames) = (FrameBuffer::default(), Vec::new());
    for piece in stream.chunks(at_once) {
        buffer.push(piece);
        while let Some(popped) = buffer.pop().transpose() {
            match popped {
                Ok(frame) => frames.push(frame),
                Err(error) => return (frames, Some(error)),
            }
        }
    }
    (frames, None)
}
