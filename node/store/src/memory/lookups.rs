//! Remembers the last keys looked up in layers that no longer change.
//!
//! One statement and the actors that it wakes read the same few records several times, and the engine searches each of
//! its tables every time.

use bytes::Bytes;
use duologue_governor::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::StoreError;
use crate::key::Key;

const SLOTS: usize = 4096;
/// Of a key and its value. More is most likely a message, which is read once.
const MOST_BYTES: usize = 192;

/// Each key has one slot, which it takes from whichever had it.
#[derive(Default)]
pub(crate) struct Lookups(Mutex<Vec<Option<Lookup>>>);

#[derive(Clone)]
struct Lookup {
    key: Key,
    value: Option<Bytes>,
}

fn slot_of(key: &[u8]) -> usize {
    xxh3_64(key) as usize % SLOTS
}

impl Lookups {
    pub fn get(&self, key: &[u8]) -> Option<Option<Bytes>> {
        let slots = self.0.lock();
        slots.get(slot_of(key))?.as_ref().filter(|known| known.key[..] == *key).map(|known| known.value.clone())
    }

    pub fn get_or_read(
        &self,
        key: &[u8],
        read: impl FnOnce() -> Result<Option<Bytes>, StoreError>,
    ) -> Result<Option<Bytes>, StoreError> {
        if let Some(known) = self.get(key) {
            return Ok(known);
        }
        let value = read()?;
        if key.len() + value.as_ref().map_or(0, Bytes::len) <= MOST_BYTES {
            // A copy, since the engine's value would keep its whole block in memory.
            let lookup = Lookup { key: Key::from_slice(key), value: value.as_deref().map(Bytes::copy_from_slice) };
            let mut slots = self.0.lock();
            slots.resize(SLOTS, None);
            slots[slot_of(key)] = Some(lookup);
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_values_and_absences_are_read_once_and_keys_that_share_a_slot_stay_apart() {
        let lookups = Lookups::default();
        for number in 0..3 * SLOTS as u32 {
            let key = number.to_be_bytes();
            let value = (number % 2 == 0).then(|| Bytes::copy_from_slice(&key));
            assert_eq!(lookups.get_or_read(&key, || Ok(value.clone())).unwrap(), value);
            assert_eq!(lookups.get_or_read(&key, || Err(StoreError::Closed)).unwrap(), value);
        }
        lookups.get_or_read(b"body", || Ok(Some(vec![0; MOST_BYTES].into()))).unwrap();
        assert!(lookups.get_or_read(b"body", || Err(StoreError::Closed)).is_err());
    }
}
