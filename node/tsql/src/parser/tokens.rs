//! Looking at tokens, taking them, and reporting the wrong one.
//!
//! A *phrase* is one or more words or symbols in upper case with single spaces between, such as `"ORDER BY"`.

use std::str::FromStr;

use super::{Parser, Result};
use crate::ast::{Span, WithText};
use crate::error::excerpt;
use crate::keyword::Upper;
use crate::lexer::{Kind, Token, unquote};
use crate::{DoubleQuotes, ParseError, ParseErrorKind};

impl<'a> Parser<'a> {
    pub(super) fn token_at(&self, index: usize) -> Token {
        self.tokens[index.min(self.tokens.len() - 1)]
    }

    pub(super) fn text_at(&self, index: usize) -> &'a str {
        let token = self.token_at(index);
        &self.source[token.start as usize..token.end as usize]
    }

    /// Gives a text in double quotes the kind that it has under the present setting.
    pub(super) fn kind_at(&self, index: usize) -> Kind {
        match (self.token_at(index).kind, self.double_quotes) {
            (Kind::DoubleQuoted, DoubleQuotes::String) => Kind::String,
            (kind, _) => kind,
        }
    }

    pub(super) fn is_at(&self, index: usize, phrase: &str) -> bool {
        phrase.as_bytes().first() == Some(&self.token_at(index).initial)
            && phrase.split(' ').zip(index..).all(|(word, index)| self.text_at(index).eq_ignore_ascii_case(word))
    }

    /// The index of what follows the parentheses that open at `index`.
    pub(super) fn after_parentheses(&self, index: usize) -> usize {
        self.token_at(index).closer as usize + 1
    }

    pub(super) fn kind(&self) -> Kind {
        self.kind_at(self.position)
    }

    pub(super) fn upper(&self) -> Upper {
        Upper::new(self.text_at(self.position))
    }

    pub(super) fn line(&self) -> u32 {
        self.token_at(self.position).line
    }

    pub(super) fn at(&self, phrase: &str) -> bool {
        self.is_at(self.position, phrase)
    }

    pub(super) fn at_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.at(phrase))
    }

    /// Whether `phrase` comes after the present token.
    pub(super) fn next_is(&self, phrase: &str) -> bool {
        self.is_at(self.position + 1, phrase)
    }

    /// Takes a token and gives its text.
    pub(super) fn advance(&mut self) -> &'a str {
        let text = self.text_at(self.position);
        self.position = (self.position + 1).min(self.tokens.len() - 1);
        text
    }

    pub(super) fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            self.position += phrase.split(' ').count();
        }
        found
    }

    pub(super) fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// Takes the first of the phrases that is there, and gives what it stands for.
    pub(super) fn eat_one<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, meaning)| *meaning)
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Result<()> {
        for word in phrase.split(' ') {
            if !self.eat(word) {
                let is_word = word.starts_with(char::is_alphabetic);
                return Err(self.expected(&if is_word { word.to_owned() } else { format!("'{word}'") }));
            }
        }
        Ok(())
    }

    pub(super) fn expect_one<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.eat_one(choices).ok_or_else(|| {
            let phrases: Vec<_> = choices.iter().map(|(phrase, _)| *phrase).collect();
            self.expected(&phrases.join(" or "))
        })
    }

    pub(super) fn on_or_off(&mut self) -> Result<bool> {
        self.expect_one(&[("ON", true), ("OFF", false)])
    }

    /// Applies `rule` after `phrase`, if that is there.
    pub(super) fn after<T>(&mut self, phrase: &str, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.eat(phrase) { rule(self).map(Some) } else { Ok(None) }
    }

    /// One or more items with commas between.
    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        // Most lists have one item, and a first push would make room for four.
        let mut items = Vec::with_capacity(1);
        loop {
            items.push(item(self)?);
            if !self.eat(",") {
                return Ok(items);
            }
        }
    }

    pub(super) fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let tree = rule(self);
        if tree.is_ok() {
            self.expect(")")?;
        }
        tree
    }

    pub(super) fn parenthesized_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesized(|p| p.list(item))
    }

    /// Passes over parentheses whose content means nothing here.
    pub(super) fn skip_parentheses(&mut self) -> Result<()> {
        let closer = self.token_at(self.position).closer as usize;
        self.expect("(")?;
        self.position = closer.min(self.tokens.len() - 1);
        self.expect(")")
    }

    pub(super) fn skip_semicolons(&mut self) {
        while self.eat(";") {}
    }

    pub(super) fn at_string(&self) -> bool {
        matches!(self.kind(), Kind::String | Kind::NString)
    }

    pub(super) fn string(&mut self) -> Result<String> {
        if !self.at_string() {
            return Err(self.expected("a string"));
        }
        let text = unquote(self.advance());
        // A backslash at the end of a line joins it to the next.
        Ok(if text.contains('\\') { text.replace("\\\r\n", "\\\n").replace("\\\n", "") } else { text })
    }

    /// A whole number, with or without a sign, that fits in `T`.
    pub(super) fn integer<T: FromStr>(&mut self) -> Result<T> {
        let sign = self.eat_one(&[("-", "-"), ("+", "")]).unwrap_or_default();
        if self.kind() != Kind::Integer {
            return Err(self.expected("a whole number"));
        }
        let number = format!("{sign}{}", self.text_at(self.position)).parse();
        let number = number.map_err(|_| self.expected("a number in the allowed range"))?;
        self.advance();
        Ok(number)
    }

    /// The value of `option`, from 0 to 32767.
    pub(super) fn small_count(&mut self, option: &'static str) -> Result<u16> {
        let start = self.position;
        let count = i16::try_from(self.integer::<i128>()?).ok().and_then(|count| u16::try_from(count).ok());
        count.ok_or_else(|| self.error_at(start, ParseErrorKind::OptionOutOfRange { option, max: i16::MAX as u32 }))
    }

    /// Reads `NAME = value` into `slot`, which an earlier option must not have filled.
    pub(super) fn option<T>(&mut self, slot: &mut Option<T>, value: impl FnOnce(&mut Self) -> Result<T>) -> Result<()> {
        self.option_without_sign(slot, |p| p.expect("=").and_then(|()| value(p)))
    }

    /// Reads `NAME value` into `slot`, which an earlier option must not have filled.
    pub(super) fn option_without_sign<T>(
        &mut self,
        slot: &mut Option<T>,
        value: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<()> {
        if slot.is_some() {
            return Err(self.error(ParseErrorKind::RepeatedOption(self.upper().as_str().into())));
        }
        self.advance();
        *slot = Some(value(self)?);
        Ok(())
    }

    /// From the token at `start` to the last one taken.
    pub(super) fn span_from(&self, start: usize) -> Span {
        let end = self.token_at(self.position.saturating_sub(1)).end;
        Span { start: self.token_at(start).start as usize, end: end as usize }
    }

    pub(super) fn with_text<T>(&mut self, rule: fn(&mut Self) -> Result<T>) -> Result<WithText<T>> {
        let start = self.position;
        let tree = rule(self)?;
        // Stored text is parsed again with QUOTED_IDENTIFIER on, so strings in double quotes get single ones.
        let span = self.span_from(start);
        let (mut text, mut copied_to) = (String::new(), span.start);
        for index in start..self.position {
            let token = self.token_at(index);
            if token.kind == Kind::DoubleQuoted && self.double_quotes == DoubleQuotes::String {
                let content = unquote(self.text_at(index)).replace('\'', "''");
                text.extend([&self.source[copied_to..token.start as usize], " '", &content, "'"]);
                copied_to = token.end as usize;
            }
        }
        text.push_str(&self.source[copied_to..span.end]);
        Ok(WithText { tree, text })
    }

    pub(super) fn error(&self, kind: ParseErrorKind) -> Box<ParseError> {
        self.error_at(self.position, kind)
    }

    pub(super) fn error_at(&self, index: usize, kind: ParseErrorKind) -> Box<ParseError> {
        Box::new(self.token_at(self.blamed(index)).error(self.source, kind))
    }

    /// A text that ends too soon is reported at its last token.
    fn blamed(&self, index: usize) -> usize {
        index.min(self.tokens.len().saturating_sub(2))
    }

    /// The present token as a message quotes it.
    pub(super) fn near(&self) -> String {
        let index = self.blamed(self.position);
        match self.kind_at(index) {
            Kind::String | Kind::NString => excerpt(&unquote(self.text_at(index))),
            _ => excerpt(self.text_at(index)),
        }
    }

    pub(super) fn expected(&self, expected: &str) -> Box<ParseError> {
        if self.kind() != Kind::Reserved {
            return self.syntax_error(expected);
        }
        self.error(ParseErrorKind::SyntaxAtKeyword { keyword: self.near(), expected: expected.into() })
    }

    /// Like [`Self::expected`], for faults that SQL Server numbers alike whether or not a keyword follows.
    pub(super) fn syntax_error(&self, expected: &str) -> Box<ParseError> {
        let place = if self.kind() == Kind::End { " before the text ends" } else { "" };
        self.error(ParseErrorKind::Syntax { near: self.near(), expected: format!("{expected}{place}") })
    }

    pub(super) fn unsupported(&self, feature: impl Into<String>) -> Box<ParseError> {
        self.error(ParseErrorKind::Unsupported(feature.into()))
    }

    /// Fails if one of `phrases` is next, naming it as unsupported with `prefix` before it.
    pub(super) fn refuse(&self, prefix: &str, phrases: &[&str]) -> Result<()> {
        match phrases.iter().find(|phrase| self.at(phrase)) {
            Some(phrase) => Err(self.unsupported(format!("{prefix}{}", phrase.trim_end_matches(" (")))),
            None => Ok(()),
        }
    }
}
