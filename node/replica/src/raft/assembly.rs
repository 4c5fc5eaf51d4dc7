//! Cutting a group of commits into entries, and putting it together again.

use bytes::Bytes;
use duologue_store::{Group, Position};

use crate::format::Piece;

/// A commit can have a gigabyte, and a frame two megabytes.
pub fn pieces(group: &Group, piece_bytes: usize) -> impl Iterator<Item = Piece> {
    let length = group.commits.len();
    (0..length).step_by(piece_bytes).map(move |start| {
        let end = length.min(start.saturating_add(piece_bytes));
        let last = (end == length).then_some(group.last.0);
        Piece { after: group.after.0, offset: start as u64, last, bytes: group.commits.slice(start..end) }
    })
}

/// Takes the pieces of committed entries. Every member takes the same ones, and so passes over the same ones.
pub struct Assembly {
    /// Of the last whole group.
    pub position: Position,
    pieces: Vec<Bytes>,
    bytes: u64,
}

impl Assembly {
    pub fn after(position: Position) -> Self {
        Self { position, pieces: Vec::new(), bytes: 0 }
    }

    /// Gives a group with its last piece. It passes over a piece that does not follow the last. Inserts and transfers must be applied exactly once.
    pub fn add(&mut self, piece: Piece) -> Option<Group<Vec<Bytes>>> {
        if (piece.after, piece.offset) != (self.position.0, self.bytes) {
            return None;
        }
        self.bytes += piece.bytes.len() as u64;
        self.pieces.push(piece.bytes);
        let last = Position(piece.last?);
        let Self { position: after, pieces, .. } = std::mem::replace(self, Self::after(last));
        Some(Group { after, last, commits: pieces })
    }

    /// For the beginning of a reign: the one before may have ended in the middle of a group.
    pub fn discard(&mut self) {
        *self = Self::after(self.position);
    }

    pub fn is_between_groups(&self) -> bool {
        self.pieces.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(after: u64, last: u64, commits: &'static str) -> Vec<Piece> {
        pieces(&Group { after: Position(after), last: Position(last), commits: commits.into() }, 2).collect()
    }

    fn feed(assembly: &mut Assembly, pieces: &[Piece]) -> Vec<Bytes> {
        pieces
            .iter()
            .filter_map(|piece| assembly.add(piece.clone()))
            .map(|group| group.commits.concat().into())
            .collect()
    }

    #[test]
    fn a_group_comes_out_once_and_only_in_its_turn() {
        let (first, second, mut assembly) = (cut(0, 3, "abcde"), cut(3, 4, "fg"), Assembly::after(Position(0)));
        let entries = [&second[..], &first[..2], &first[..], &first[..], &second[..], &second[..]].concat();
        assert_eq!(feed(&mut assembly, &entries), ["abcde", "fg"]);
        assert_eq!(assembly.position, Position(4));
    }

    #[test]
    fn a_new_reign_is_not_mixed_with_what_the_last_left_unfinished() {
        let mut assembly = Assembly::after(Position(7));
        assert!(feed(&mut assembly, &cut(7, 8, "old!")[..1]).is_empty() && !assembly.is_between_groups());
        assembly.discard();
        assert_eq!(feed(&mut assembly, &cut(7, 9, "NEW?")), ["NEW?"]);
    }
}
