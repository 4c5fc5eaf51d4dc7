//! Writes XML in its normalised form.

use super::is_space;
use crate::{Result, Text, check_size};

/// Escapes text and closes empty elements. The caller gives valid names, in a well-formed order.
#[derive(Debug, Default)]
pub struct Writer {
    xml: String,
    /// The last start tag still lacks its `>`.
    in_start_tag: bool,
}

impl Writer {
    pub fn start(&mut self, name: &str) -> Result<()> {
        self.content(&["<", name])?;
        self.in_start_tag = true;
        Ok(())
    }

    /// Belongs right after [`Writer::start`] or another attribute.
    pub fn attribute(&mut self, name: &str, value: &str) -> Result<()> {
        self.push(&[" ", name, "=\""])?;
        self.escaped(value, &['&', '<', '>', '\r', '"', '\t', '\n'])?;
        self.push(&["\""])
    }

    pub fn end(&mut self, name: &str) -> Result<()> {
        if std::mem::take(&mut self.in_start_tag) { self.push(&["/>"]) } else { self.push(&["</", name, ">"]) }
    }

    pub fn text(&mut self, text: &str) -> Result<()> {
        const SPECIAL: &[char] = &['&', '<', '>', '\r'];
        self.content(&[])?;
        if text.is_empty() || !text.chars().all(is_space) {
            return self.escaped(text, SPECIAL);
        }
        // One reference keeps white space from being dropped when the XML is read again.
        let (head, last) = text.split_at(text.len() - 1);
        self.escaped(head, SPECIAL)?;
        self.escaped(last, &[' ', '\t', '\r', '\n'])
    }

    pub fn comment(&mut self, text: &str) -> Result<()> {
        self.content(&["<!--", text, "-->"])
    }

    pub fn instruction(&mut self, target: &str, text: &str) -> Result<()> {
        self.content(&["<?", target, if text.is_empty() { "" } else { " " }, text, "?>"])
    }

    /// Inserts an `xml` value.
    pub fn fragment(&mut self, normalised: &str) -> Result<()> {
        if normalised.is_empty() { Ok(()) } else { self.content(&[normalised]) }
    }

    /// Whether an element has been started and has no content yet.
    pub fn takes_attributes(&self) -> bool {
        self.in_start_tag
    }

    /// The bytes written so far.
    pub fn size(&self) -> usize {
        self.xml.len()
    }

    pub fn finish(self) -> Text {
        self.xml.into()
    }

    fn content(&mut self, pieces: &[&str]) -> Result<()> {
        if std::mem::take(&mut self.in_start_tag) {
            self.xml.push('>');
        }
        self.push(pieces)
    }

    fn push(&mut self, pieces: &[&str]) -> Result<()> {
        check_size(self.xml.len() + pieces.iter().map(|piece| piece.len()).sum::<usize>())?;
        self.xml.extend(pieces.iter().copied());
        Ok(())
    }

    /// Writes each of the `special` characters, which are ASCII, as a reference.
    fn escaped(&mut self, mut text: &str, special: &[char]) -> Result<()> {
        while let Some(at) = text.find(special) {
            let reference = match text.as_bytes()[at] {
                b'&' => "&amp;",
                b'<' => "&lt;",
                b'>' => "&gt;",
                b'"' => "&quot;",
                b'\t' => "&#x09;",
                b'\n' => "&#x0A;",
                b'\r' => "&#x0D;",
                _ => "&#x20;",
            };
            self.push(&[&text[..at], reference])?;
            text = &text[at + 1..];
        }
        self.push(&[text])
    }
}
