//! Checks that XML is well formed, resolves its references and namespaces, and reports what it holds.
//!
//! quick-xml splits the text into tags. It leaves most of XML's rules to its caller, so they are here.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use duologue_governor::Stride;
use quick_xml::errors::IllFormedError;
use quick_xml::escape::EscapeError;
use quick_xml::events::attributes::AttrError;
use quick_xml::events::{BytesRef, BytesStart, Event as Token};
use quick_xml::{Error, XmlVersion};

use super::{MAX_DEPTH, Whitespace, is_space};
use crate::text::{excerpt, is_stand_in};
use crate::{ErrorKind, Result, SqlError};

pub const XML_NAMESPACE: &str = "http://www.w3.org/XML/1998/namespace";
pub const XMLNS_NAMESPACE: &str = "http://www.w3.org/2000/xmlns/";

const STEPS_PER_TOKEN: usize = 128;

pub struct ResolvedName<'a> {
    pub qualified: &'a str,
    pub namespace: Option<Arc<str>>,
}

pub enum Event<'a> {
    /// An element with its attributes, namespace declarations among them.
    Start(ResolvedName<'a>, Vec<(ResolvedName<'a>, Cow<'a, str>)>),
    End(&'a str),
    /// All the text between two pieces of markup.
    Text(&'a str),
    Comment(&'a str),
    Instruction(&'a str, &'a str),
}

pub fn read(xml: &str, whitespace: Whitespace, sink: impl FnMut(Event<'_>) -> Result<()>) -> Result<()> {
    if let Some((at, illegal)) = xml.char_indices().find(|&(_, c)| !is_character(c)) {
        return Err(located(illegal_character(illegal), xml, at));
    }
    let mut tokens = quick_xml::Reader::from_str(xml);
    tokens.config_mut().check_comments = true;
    let (mut checker, mut stride) = (Checker::new(whitespace, sink), Stride::default());
    loop {
        stride.advance(STEPS_PER_TOKEN)?;
        let start = tokens.buffer_position() as usize;
        let outcome = match tokens.read_event() {
            Ok(Token::Eof) => return checker.finish().map_err(|error| located(error, xml, xml.len())),
            Ok(token) => checker.take(token, start == 0),
            Err(error) => Err(malformed(error)),
        };
        outcome.map_err(|error| located(error, xml, start))?;
    }
}

struct OpenElement {
    whitespace: Whitespace,
    declared_prefixes: Vec<String>,
}

struct Checker<S> {
    sink: S,
    whitespace: Whitespace,
    open: Vec<OpenElement>,
    /// The bindings of each prefix, innermost last. The default namespace has the empty prefix.
    namespaces: HashMap<String, Vec<Arc<str>>>,
    pending_text: String,
    /// White space that is written as a reference is never dropped.
    text_has_reference: bool,
}

impl<S: FnMut(Event<'_>) -> Result<()>> Checker<S> {
    fn new(whitespace: Whitespace, sink: S) -> Self {
        let (open, namespaces, pending_text) = Default::default();
        Self { sink, whitespace, open, namespaces, pending_text, text_has_reference: false }
    }

    fn take(&mut self, token: Token<'_>, is_first: bool) -> Result<()> {
        if !matches!(token, Token::Text(_) | Token::CData(_) | Token::GeneralRef(_)) {
            self.flush_text()?;
        }
        match token {
            Token::Text(text) if text.contains("]]>") => {
                return Err(ErrorKind::XmlStrayCdataEnd.with("']]>' is not allowed in text"));
            }
            Token::Text(text) => self.pending_text += &text.xml10_content(),
            Token::CData(text) => self.pending_text += &text.xml10_content(),
            Token::GeneralRef(reference) => {
                self.pending_text.push(resolve_reference(&reference)?);
                self.text_has_reference = true;
            }
            Token::Start(tag) => self.start(&tag)?,
            Token::End(tag) => self.end(tag.name().0)?,
            Token::Empty(tag) => {
                self.start(&tag)?;
                self.end(tag.name().0)?;
            }
            Token::Comment(text) => (self.sink)(Event::Comment(&text.xml10_content()))?,
            Token::PI(instruction) => {
                let target = instruction.target();
                if !is_name(target) || target.eq_ignore_ascii_case("xml") {
                    return Err(illegal_name(target));
                }
                (self.sink)(Event::Instruction(target, instruction.content().trim_start_matches(is_space)))?;
            }
            Token::Decl(_) if !is_first => {
                return Err(ErrorKind::XmlMisplacedDeclaration.with("the XML declaration must come first"));
            }
            Token::Decl(declaration) => {
                declaration.version().map_err(malformed)?;
                declaration.encoding().transpose().map_err(malformed_attribute)?;
            }
            Token::DocType(_) => return Err(ErrorKind::XmlHasDtd.with("Duologue does not read DTDs")),
            Token::Eof => {}
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if !self.open.is_empty() {
            return Err(ErrorKind::XmlUnexpectedEnd.with("the input ends inside an element"));
        }
        self.flush_text()
    }

    fn current_whitespace(&self) -> Whitespace {
        self.open.last().map_or(self.whitespace, |element| element.whitespace)
    }

    fn flush_text(&mut self) -> Result<()> {
        let keeps_space = self.text_has_reference || self.current_whitespace() == Whitespace::Keep;
        if self.pending_text.chars().any(|c| keeps_space || !is_space(c)) {
            (self.sink)(Event::Text(&self.pending_text))?;
        }
        self.pending_text.clear();
        self.text_has_reference = false;
        Ok(())
    }

    fn start(&mut self, tag: &BytesStart<'_>) -> Result<()> {
        if self.open.len() == MAX_DEPTH {
            return Err(ErrorKind::XmlNestedTooDeeply.with(format!("elements nest more than {MAX_DEPTH} deep")));
        }
        let written = read_attributes(tag)?;
        let mut element = OpenElement { whitespace: self.current_whitespace(), declared_prefixes: Vec::new() };
        for (name, value) in &written {
            let prefix = match split_name(name)? {
                ("xml", "space") => {
                    element.whitespace = if value == "preserve" { Whitespace::Keep } else { Whitespace::Drop };
                    continue;
                }
                ("", "xmlns") => "",
                ("xmlns", prefix)
                    if value.is_empty() || prefix == "xmlns" || (prefix == "xml") != (value == XML_NAMESPACE) =>
                {
                    return Err(ErrorKind::XmlSyntax.with(format!("the prefix {} cannot be bound so", excerpt(prefix))));
                }
                ("xmlns", prefix) => prefix,
                _ => continue,
            };
            self.namespaces.entry(prefix.to_owned()).or_default().push(value.as_ref().into());
            element.declared_prefixes.push(prefix.to_owned());
        }
        self.open.push(element);

        let qualified = tag.name().0;
        let name = ResolvedName { qualified, namespace: self.namespace(split_name(qualified)?.0)? };
        let mut seen = HashSet::new();
        let mut attributes = Vec::with_capacity(written.len());
        for (qualified, value) in written {
            let (prefix, local) = split_name(qualified)?;
            let namespace = match (prefix, local) {
                ("xmlns", _) | ("", "xmlns") => Some(XMLNS_NAMESPACE.into()),
                ("", _) => None,
                _ => self.namespace(prefix)?,
            };
            if !seen.insert((namespace.clone(), local)) {
                return Err(ErrorKind::XmlDuplicateAttribute.with(format!("{} is given twice", excerpt(qualified))));
            }
            attributes.push((ResolvedName { qualified, namespace }, value));
        }
        (self.sink)(Event::Start(name, attributes))
    }

    fn end(&mut self, name: &str) -> Result<()> {
        for prefix in self.open.pop().into_iter().flat_map(|element| element.declared_prefixes) {
            self.namespaces.get_mut(&prefix).and_then(Vec::pop);
        }
        (self.sink)(Event::End(name))
    }

    fn namespace(&self, prefix: &str) -> Result<Option<Arc<str>>> {
        match self.namespaces.get(prefix).and_then(|bindings| bindings.last()) {
            Some(uri) => Ok((!uri.is_empty()).then(|| uri.clone())),
            None if prefix.is_empty() => Ok(None),
            None if prefix == "xml" => Ok(Some(XML_NAMESPACE.into())),
            None => Err(ErrorKind::XmlUndeclaredPrefix.with(format!("the prefix {} is not declared", excerpt(prefix)))),
        }
    }
}

/// Bounds the memory that one tag can take.
const MAX_ATTRIBUTES: usize = 65_536;

fn read_attributes<'a>(tag: &'a BytesStart<'_>) -> Result<Vec<(&'a str, Cow<'a, str>)>> {
    let mut attributes = Vec::new();
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute.map_err(malformed_attribute)?;
        let name = attribute.key.0;
        let before = tag.get(..name.as_ptr().addr().saturating_sub(tag.as_ptr().addr()));
        if !before.is_some_and(|before| before.ends_with(is_space)) {
            return Err(ErrorKind::XmlWhitespaceExpected.with(format!("a space must precede {}", excerpt(name))));
        }
        if attribute.value.contains('<') {
            return Err(ErrorKind::XmlLessThanInAttribute.with("'<' is not allowed in an attribute's value"));
        }
        let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?;
        if let Some(illegal) = value.chars().find(|&c| !is_character(c)) {
            return Err(illegal_character(illegal));
        }
        if attributes.len() == MAX_ATTRIBUTES {
            return Err(ErrorKind::ValueTooLarge.with(format!("an element has at most {MAX_ATTRIBUTES} attributes")));
        }
        attributes.push((name, value));
    }
    Ok(attributes)
}

fn resolve_reference(reference: &BytesRef<'_>) -> Result<char> {
    match (reference.resolve_char_ref().map_err(malformed)?, &**reference) {
        (Some(c), _) if is_character(c) => Ok(c),
        (Some(c), _) => Err(illegal_character(c)),
        (None, "lt") => Ok('<'),
        (None, "gt") => Ok('>'),
        (None, "amp") => Ok('&'),
        (None, "quot") => Ok('"'),
        (None, "apos") => Ok('\''),
        (None, name) => Err(unknown_entity(name)),
    }
}

/// The prefix, empty if there is none, and the local name.
fn split_name(qualified: &str) -> Result<(&str, &str)> {
    match qualified.split_once(':') {
        Some((prefix, local)) if is_name(prefix) && is_name(local) => Ok((prefix, local)),
        None if is_name(qualified) => Ok(("", qualified)),
        _ => Err(illegal_name(qualified)),
    }
}

/// Whether XML allows this as a prefix or a local name.
pub fn is_name(name: &str) -> bool {
    name.starts_with(starts_name) && name.chars().all(continues_name)
}

pub fn starts_name(c: char) -> bool {
    matches!(c, 'A'..='Z' | '_' | 'a'..='z' | '\u{C0}'..='\u{D6}' | '\u{D8}'..='\u{F6}' | '\u{F8}'..='\u{2FF}')
        || matches!(c, '\u{370}'..='\u{37D}' | '\u{37F}'..='\u{1FFF}' | '\u{200C}'..='\u{200D}')
        || matches!(c, '\u{2070}'..='\u{218F}' | '\u{2C00}'..='\u{2FEF}' | '\u{3001}'..='\u{D7FF}')
        || matches!(c, '\u{F900}'..='\u{FDCF}' | '\u{FDF0}'..='\u{FFFD}' | '\u{10000}'..='\u{EFFFF}')
}

pub fn continues_name(c: char) -> bool {
    starts_name(c) || matches!(c, '-' | '.' | '0'..='9' | '\u{B7}' | '\u{300}'..='\u{36F}' | '\u{203F}'..='\u{2040}')
}

pub fn is_character(c: char) -> bool {
    (c >= ' ' || is_space(c)) && !matches!(c, '\u{FFFE}' | '\u{FFFF}') && !is_stand_in(c)
}

fn illegal_character(c: char) -> SqlError {
    ErrorKind::XmlIllegalCharacter.with(format!("the character U+{:04X} is not allowed", u32::from(c)))
}

fn illegal_name(name: &str) -> SqlError {
    ErrorKind::XmlIllegalName.with(format!("{} is not a valid name", excerpt(name)))
}

fn unknown_entity(name: &str) -> SqlError {
    ErrorKind::XmlUnknownEntity.with(format!("there is no entity named {}", excerpt(name)))
}

fn malformed(error: Error) -> SqlError {
    match error {
        Error::Syntax(_) => ErrorKind::XmlUnexpectedEnd.with("this markup is never closed"),
        Error::IllFormed(IllFormedError::MismatchedEndTag { found, .. } | IllFormedError::UnmatchedEndTag(found)) => {
            ErrorKind::XmlEndTagMismatch.with(format!("the end tag {} matches no start tag", excerpt(&found)))
        }
        Error::IllFormed(IllFormedError::DoubleHyphenInComment) => {
            ErrorKind::XmlBadComment.with("'--' is not allowed in a comment")
        }
        Error::IllFormed(IllFormedError::UnclosedReference) | Error::Escape(EscapeError::UnterminatedEntity(_)) => {
            ErrorKind::XmlSemicolonExpected.with("a reference must end with ';' (write '&' itself as '&amp;')")
        }
        Error::Escape(EscapeError::UnrecognizedEntity(_, name)) => unknown_entity(&name),
        Error::Escape(_) => ErrorKind::XmlIllegalCharacter.with("this reference names no character"),
        Error::InvalidAttr(error) => malformed_attribute(error),
        _ => ErrorKind::XmlSyntax.with("this markup is malformed"),
    }
}

fn malformed_attribute(error: AttrError) -> SqlError {
    match error {
        AttrError::ExpectedEq(_) => ErrorKind::XmlEqualsExpected.with("'=' must follow an attribute's name"),
        _ => ErrorKind::XmlQuoteExpected.with("an attribute's value must be in quotes"),
    }
}

fn located(mut error: SqlError, xml: &str, offset: usize) -> SqlError {
    let before = xml.get(..offset).unwrap_or(xml);
    let line = before.matches('\n').count() + 1;
    let character = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    let cause = error.message.trim_end_matches('.');
    error.message = format!("Cannot read the XML at line {line}, character {character}: {cause}.");
    error
}
