//! What the clients say. An initiator sends notes, and the target sends each back as an echo.

use bytes::{Buf, BufMut, Bytes};
use duologue_broker::Role;

/// Who ends the dialog first, once its last note has come their way. None of these may drop a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Closer {
    /// With the last note, and so wants no echoes.
    Sender,
    /// With the last echo.
    Target,
    /// On reading the last echo.
    Initiator,
    /// Their EndDialogs cross.
    Both,
}

impl Closer {
    pub const ALL: [Self; 4] = [Self::Sender, Self::Target, Self::Initiator, Self::Both];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    pub dialog: u64,
    /// Rises over the whole run, so it also names the sender's row.
    pub number: u64,
    pub closer: Closer,
    pub is_last: bool,
    pub padding: u32,
}

impl Note {
    /// The ledger's name for the direction of the dialog that `reader` reads.
    pub fn stream(self, reader: Role) -> String {
        format!("dialog {} to its {reader}", self.dialog)
    }

    pub fn is_echoed_by(self, reader: Role) -> bool {
        reader == Role::Target && self.closer != Closer::Sender
    }

    pub fn is_ended_by(self, reader: Role) -> bool {
        let closer = if reader == Role::Target { Closer::Target } else { Closer::Initiator };
        self.is_last && [closer, Closer::Both].contains(&self.closer)
    }

    /// The padding differs by note and by place, so that a piece of a body cannot stand in for another.
    pub fn body(self) -> Vec<u8> {
        let mut body = self.header();
        body.extend((0..self.padding).map(|place| (place ^ place >> 8 ^ place >> 16 ^ self.number as u32) as u8));
        body
    }

    /// `None` unless every byte is as it was sent.
    pub fn from_body(body: &[u8]) -> Option<Self> {
        Self::from_header(body).filter(|note| note.padding as usize <= body.len() && note.body() == body)
    }

    /// A table row, which says that `reader` is to read the note or has done so.
    pub fn row(self, reader: Role) -> Bytes {
        let mut row = self.header();
        row.push(u8::from(reader == Role::Target));
        row.into()
    }

    pub fn from_row(row: &[u8]) -> Option<(Self, Role)> {
        Some((Self::from_header(row)?, if row.ends_with(&[1]) { Role::Target } else { Role::Initiator }))
    }

    fn header(self) -> Vec<u8> {
        let mut header = Vec::with_capacity(64);
        header.put_u64(self.dialog);
        header.put_u64(self.number);
        header.put_u8(self.closer as u8);
        header.put_u8(self.is_last.into());
        header.put_u32(self.padding);
        header
    }

    fn from_header(mut bytes: &[u8]) -> Option<Self> {
        Some(Self {
            dialog: bytes.try_get_u64().ok()?,
            number: bytes.try_get_u64().ok()?,
            closer: *Closer::ALL.get(usize::from(bytes.try_get_u8().ok()?))?,
            is_last: bytes.try_get_u8().ok()? == 1,
            padding: bytes.try_get_u32().ok()?,
        })
    }
}
