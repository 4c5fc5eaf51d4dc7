//! Reads JSON from left to right, and checks only as far as it reads.

use std::borrow::Cow;

use duologue_governor::{Stride, pause};

use duologue_values::text::{unit_count, units};
use duologue_values::{ErrorKind, Result, SqlError, Text};

const MAX_DEPTH: usize = 128;
const STEPS_PER_ENTRY: usize = 16;
const BYTES_PER_PAUSE: usize = 1 << 14;

/// Numbered as in the `type` column of OPENJSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    String,
    Number,
    Boolean,
    Array,
    Object,
}

impl Kind {
    pub fn is_container(self) -> bool {
        matches!(self, Self::Array | Self::Object)
    }
}

/// A well-formed value, as it was written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fragment<'a> {
    pub kind: Kind,
    pub written: &'a str,
}

impl<'a> Fragment<'a> {
    /// A string loses its quotes and escapes; anything else stays as written.
    pub fn text(self) -> Cow<'a, str> {
        if self.kind == Kind::String { unescape(&self.written[1..self.written.len() - 1]) } else { self.written.into() }
    }
}

fn unescape(mut escaped: &str) -> Cow<'_, str> {
    if !escaped.contains('\\') {
        return escaped.into();
    }
    let mut decoded = Vec::with_capacity(escaped.len());
    while let Some((plain, escape)) = escaped.split_once('\\') {
        let (unit, length) = escaped_unit(escape.as_bytes()).unwrap_or((b'\\'.into(), 0));
        decoded.extend(units(plain).chain([unit]));
        escaped = &escape[length..];
    }
    Text::from_units(decoded.into_iter().chain(units(escaped))).to_string().into()
}

/// What the bytes after a backslash stand for, and how many of them do.
fn escaped_unit(escape: &[u8]) -> Option<(u16, usize)> {
    let byte = match *escape.first()? {
        b'u' => {
            let mut unit = [0; 2];
            hex::decode_to_slice(escape.get(1..5)?, &mut unit).ok()?;
            return Some((u16::from_be_bytes(unit), 5));
        }
        itself @ (b'"' | b'\\' | b'/') => itself,
        b'b' => 0x08,
        b'f' => 0x0C,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        _ => return None,
    };
    Some((byte.into(), 1))
}

/// An array or object that a reader is inside.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Container {
    closer: u8,
    entries: usize,
}

/// What an entry of a container is known by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Key<'a> {
    Name(Cow<'a, str>),
    Index(usize),
}

/// How far a reader has come.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ReaderPosition {
    offset: usize,
    depth: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Reader<'a> {
    text: &'a str,
    place: ReaderPosition,
    stride: Stride,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Self::resume(text, ReaderPosition::default())
    }

    /// T-SQL's functions take only an object or an array for a document.
    pub fn at_container(text: &'a str) -> Result<Self> {
        let mut reader = Self::new(text);
        if reader.kind()?.is_container() { Ok(reader) } else { Err(reader.malformed()) }
    }

    pub fn resume(text: &'a str, place: ReaderPosition) -> Self {
        Self { text, place, stride: Stride::default() }
    }

    pub fn place(&self) -> ReaderPosition {
        self.place
    }

    pub fn offset(&self) -> usize {
        self.place.offset
    }

    /// Reads a value that nothing follows.
    pub fn document(mut self) -> Result<Fragment<'a>> {
        let value = self.value()?;
        self.end().map(|()| value)
    }

    pub fn end(&mut self) -> Result<()> {
        self.skip_space();
        if self.peek().is_none() { Ok(()) } else { Err(self.malformed()) }
    }

    /// Moves to the start of the next value, and tells what it is by its first character.
    pub fn kind(&mut self) -> Result<Kind> {
        self.skip_space();
        Ok(match self.peek() {
            Some(b'n') => Kind::Null,
            Some(b'"') => Kind::String,
            Some(b'-' | b'0'..=b'9') => Kind::Number,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'[') => Kind::Array,
            Some(b'{') => Kind::Object,
            _ => return Err(self.malformed()),
        })
    }

    pub fn value(&mut self) -> Result<Fragment<'a>> {
        let kind = self.kind()?;
        let start = self.place.offset;
        match kind {
            Kind::Null | Kind::Boolean => self.word()?,
            Kind::String => self.string()?,
            Kind::Number => self.number()?,
            Kind::Array | Kind::Object => {
                let mut container = self.enter()?;
                while self.next_key(&mut container)?.is_some() {
                    self.value()?;
                }
            }
        }
        Ok(Fragment { kind, written: &self.text[start..self.place.offset] })
    }

    /// Steps into the array or object that comes next.
    pub fn enter(&mut self) -> Result<Container> {
        let closer = match self.kind()? {
            Kind::Array => b']',
            Kind::Object => b'}',
            _ => return Err(self.malformed()),
        };
        if self.place.depth == MAX_DEPTH {
            let message = format!("The JSON is nested more than {MAX_DEPTH} levels deep.");
            return Err(ErrorKind::JsonNestedTooDeeply.with(message));
        }
        self.place.offset += 1;
        self.place.depth += 1;
        Ok(Container { closer, entries: 0 })
    }

    /// Moves to the value of the next entry, which the caller must read, or else out of the container.
    pub fn next_key(&mut self, container: &mut Container) -> Result<Option<Key<'a>>> {
        self.skip_space();
        if self.eat(&[container.closer]) {
            self.place.depth -= 1;
            return Ok(None);
        }
        if container.entries > 0 {
            self.expect(b',')?;
        }
        container.entries += 1;
        self.stride.advance(STEPS_PER_ENTRY)?;
        if container.closer == b']' {
            return Ok(Some(Key::Index(container.entries - 1)));
        }
        if self.kind()? != Kind::String {
            return Err(self.malformed());
        }
        let name = self.value()?.text();
        self.expect(b':').map(|()| Some(Key::Name(name)))
    }

    pub fn skip_comma(&mut self) {
        self.skip_space();
        self.eat(b",");
    }

    fn word(&mut self) -> Result<()> {
        let rest = self.rest();
        let word = ["null", "true", "false"].into_iter().find(|word| rest.starts_with(word.as_bytes()));
        self.place.offset += word.ok_or_else(|| self.malformed())?.len();
        Ok(())
    }

    fn string(&mut self) -> Result<()> {
        self.place.offset += 1;
        loop {
            self.skip_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' '));
            if self.eat(b"\"") {
                return Ok(());
            }
            let escape = self.rest().strip_prefix(b"\\").and_then(escaped_unit);
            self.stride.advance(STEPS_PER_ENTRY)?;
            self.place.offset += 1 + escape.ok_or_else(|| self.malformed())?.1;
        }
    }

    fn number(&mut self) -> Result<()> {
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<()> {
        if self.skip_while(|byte| byte.is_ascii_digit()) == 0 { Err(self.malformed()) } else { Ok(()) }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.place.offset..]
    }

    fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| any_of.contains(&byte));
        self.place.offset += usize::from(found);
        found
    }

    fn expect(&mut self, mark: u8) -> Result<()> {
        self.skip_space();
        if self.eat(&[mark]) { Ok(()) } else { Err(self.malformed()) }
    }

    fn skip_space(&mut self) {
        self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
    }

    fn skip_while(&mut self, skips: impl Fn(u8) -> bool) -> usize {
        let start = self.place.offset;
        for chunk in self.rest().chunks(BYTES_PER_PAUSE) {
            let count = chunk.iter().take_while(|&&byte| skips(byte)).count();
            self.place.offset += count;
            if count < chunk.len() {
                break;
            }
            pause();
        }
        self.place.offset - start
    }

    fn malformed(&self) -> SqlError {
        let (read, rest) = self.text.split_at(self.place.offset);
        ErrorKind::MalformedJson.with(match rest.chars().next() {
            Some(found) => format!("The JSON is malformed: {found:?} cannot stand at position {}.", unit_count(read)),
            None => "The JSON is malformed: it ends too soon.".to_owned(),
        })
    }
}
