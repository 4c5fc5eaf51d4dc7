//! Keeps the trees of the `xml` values that were last queried, so that several calls on one value read it once.

use std::cell::RefCell;
use std::ptr;

use duologue_values::xml::XmlNode;
use duologue_values::{Result, Text};

const MAX_DOCUMENTS: usize = 4;

/// A tree is many times the size of its text. Only the latest is kept beyond this much text.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// Latest first.
#[derive(Default)]
pub(crate) struct Documents(RefCell<Vec<(Text, XmlNode)>>);

impl Documents {
    pub fn get(&self, xml: &Text) -> Result<XmlNode> {
        let mut kept = self.0.borrow_mut();
        let found = kept.iter().position(|(text, _)| ptr::eq(text.as_str(), xml.as_str()) || text == xml);
        let document = match found {
            Some(place) => kept.remove(place).1,
            None => XmlNode::document(xml)?,
        };
        kept.truncate(MAX_DOCUMENTS - 1);
        while kept.iter().map(|(text, _)| text.len()).sum::<usize>() > MAX_TEXT_BYTES {
            kept.pop();
        }
        kept.insert(0, (xml.clone(), document.clone()));
        Ok(document)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recent_value_is_not_read_again() {
        let documents = Documents::default();
        let get = |number: usize| documents.get(&format!("<a>{number}</a>").into()).unwrap();
        let (first, second) = (get(0), get(1));
        for other in 2..=MAX_DOCUMENTS {
            assert_eq!(get(0), first);
            get(other);
        }
        assert_ne!(get(1), second);
    }
}
