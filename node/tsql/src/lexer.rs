//! Text to tokens. A token is a place in the text, so nothing is allocated for it.

use duologue_governor::Stride;

use crate::error::excerpt;
use crate::keyword::is_reserved;
use crate::{ParseError, ParseErrorKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A word that is not reserved.
    Word,
    Reserved,
    Bracketed,
    DoubleQuoted,
    Variable,
    SystemVariable,
    String,
    NString,
    Integer,
    Decimal,
    Float,
    Money,
    Binary,
    /// An operator, a punctuation mark, or a character that has no meaning.
    Symbol,
    End,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Token {
    pub kind: Kind,
    /// The first byte in upper case, which settles most comparisons.
    pub initial: u8,
    pub start: u32,
    pub end: u32,
    pub line: u32,
    /// For `(`, the index of its `)`; otherwise, or if it has none, past the last token.
    /// This lets the parser see what follows a parenthesis without ever backtracking.
    pub closer: u32,
}

impl Token {
    pub fn error(self, source: &str, kind: ParseErrorKind) -> ParseError {
        ParseError::at(source, self.start as usize, self.line, kind)
    }
}

const STEPS_PER_TOKEN: usize = 8;

/// The tokens of `source`. The last is always [`Kind::End`].
pub(crate) fn tokenize(source: &str) -> Result<Vec<Token>, ParseError> {
    if source.len() >= i32::MAX as usize {
        return Err(ParseError::at(source, 0, 1, ParseErrorKind::Unsupported("a batch of 2 GiB or more".into())));
    }
    let mut lexer = Lexer { source, at: 0, line: 1, lines_counted_to: 0 };
    let mut tokens: Vec<Token> = Vec::with_capacity((source.len() / 4).min(1024) + 1);
    let (mut open_parentheses, mut stride) = (Vec::new(), Stride::default());
    loop {
        let token = lexer.next_token()?;
        stride.advance(STEPS_PER_TOKEN).map_err(|interrupt| token.error(source, interrupt.into()))?;
        match token.initial {
            b'(' => open_parentheses.push(tokens.len()),
            b')' => {
                if let Some(opener) = open_parentheses.pop() {
                    tokens[opener].closer = tokens.len() as u32;
                }
            }
            _ => {}
        }
        tokens.push(token);
        if token.kind == Kind::End {
            return Ok(tokens);
        }
    }
}

/// The content of a string or quoted name, given with its quotes.
pub(crate) fn unquote(quoted: &str) -> String {
    let quoted = quoted.trim_start_matches(['N', 'n']);
    let (inner, close) = quoted[1..].split_at(quoted.len() - 2);
    let doubled = match close {
        "]" => "]]",
        "\"" => "\"\"",
        _ => "''",
    };
    if inner.contains(close) { inner.replace(doubled, close) } else { inner.to_owned() }
}

struct Lexer<'a> {
    source: &'a str,
    at: usize,
    line: u32,
    lines_counted_to: usize,
}

impl Lexer<'_> {
    fn next_token(&mut self) -> Result<Token, ParseError> {
        self.skip_spaces_and_comments()?;
        let (start, line, initial) = (self.at, self.current_line(), self.byte(0).to_ascii_uppercase());
        let kind = match (initial, self.byte(1)) {
            _ if start == self.source.len() => Kind::End,
            (b'\'', _) => self.quoted(1, '\'', Kind::String)?,
            (b'N', b'\'') => self.quoted(2, '\'', Kind::NString)?,
            (b'[', _) => self.quoted(1, ']', Kind::Bracketed)?,
            (b'"', _) => self.quoted(1, '"', Kind::DoubleQuoted)?,
            (b'0', b'x' | b'X') => {
                self.at += 2;
                self.skip_while(|c| c.is_ascii_hexdigit());
                Kind::Binary
            }
            (b'0'..=b'9', _) | (b'.', b'0'..=b'9') => self.number(),
            (b'$', b'0'..=b'9' | b'.') => {
                self.at += 1;
                self.digits_and_point();
                Kind::Money
            }
            (b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^' | b'<' | b'>' | b'!', b'=')
            | (b'<' | b'!', b'<' | b'>')
            | (b'>', b'>')
            | (b'|', b'|')
            | (b':', b':') => {
                self.at += 2;
                Kind::Symbol
            }
            _ => self.word_or_symbol(),
        };
        Ok(Token { kind, initial, start: start as u32, end: self.at as u32, line, closer: i32::MAX as u32 })
    }

    fn byte(&self, ahead: usize) -> u8 {
        self.source.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn skip_while(&mut self, wanted: impl Fn(char) -> bool) {
        let rest = &self.source[self.at..];
        self.at += rest.find(|c| !wanted(c)).unwrap_or(rest.len());
    }

    fn current_line(&mut self) -> u32 {
        let passed = &self.source.as_bytes()[self.lines_counted_to..self.at];
        self.line += passed.iter().filter(|byte| **byte == b'\n').count() as u32;
        self.lines_counted_to = self.at;
        self.line
    }

    fn error(&mut self, kind: ParseErrorKind) -> ParseError {
        ParseError::at(self.source, self.at, self.current_line(), kind)
    }

    fn skip_spaces_and_comments(&mut self) -> Result<(), ParseError> {
        loop {
            self.skip_while(|c| matches!(c, '\u{1}'..=' ' | '\u{200b}' | '\u{feff}') || c.is_whitespace());
            match (self.byte(0), self.byte(1)) {
                (b'-', b'-') => self.skip_while(|c| c != '\n'),
                (b'/', b'*') => self.skip_block_comment()?,
                _ => return Ok(()),
            }
        }
    }

    fn skip_block_comment(&mut self) -> Result<(), ParseError> {
        let (mut length, mut depth) = (2, 1_usize);
        while depth > 0 {
            match (self.byte(length), self.byte(length + 1)) {
                (b'/', b'*') => (length, depth) = (length + 2, depth + 1),
                (b'*', b'/') => (length, depth) = (length + 2, depth - 1),
                _ if self.at + length >= self.source.len() => return Err(self.error(ParseErrorKind::UnclosedComment)),
                _ => length += 1,
            }
        }
        self.at += length;
        Ok(())
    }

    fn quoted(&mut self, opening_length: usize, close: char, kind: Kind) -> Result<Kind, ParseError> {
        let content = &self.source[self.at + opening_length..];
        let mut rest = content;
        while let Some((_, after)) = rest.split_once(close) {
            let Some(after_doubled) = after.strip_prefix(close) else {
                self.at = self.source.len() - after.len();
                return Ok(kind);
            };
            rest = after_doubled;
        }
        Err(self.error(ParseErrorKind::UnclosedString(excerpt(content))))
    }

    /// Tells whether there was a point.
    fn digits_and_point(&mut self) -> bool {
        self.skip_while(|c| c.is_ascii_digit());
        let has_point = self.byte(0) == b'.';
        if has_point {
            self.at += 1;
            self.skip_while(|c| c.is_ascii_digit());
        }
        has_point
    }

    fn number(&mut self) -> Kind {
        let has_point = self.digits_and_point();
        match (self.byte(0), self.byte(1), self.byte(2)) {
            (b'e' | b'E', b'0'..=b'9', _) | (b'e' | b'E', b'+' | b'-', b'0'..=b'9') => {
                self.at += 2;
                self.skip_while(|c| c.is_ascii_digit());
                Kind::Float
            }
            _ if has_point => Kind::Decimal,
            _ => Kind::Integer,
        }
    }

    fn word_or_symbol(&mut self) -> Kind {
        let start = self.at;
        let first = self.source[start..].chars().next().unwrap_or_default();
        self.at += first.len_utf8();
        if !(first.is_alphabetic() || matches!(first, '_' | '#' | '@')) {
            return Kind::Symbol;
        }
        self.skip_while(|c| c.is_alphanumeric() || matches!(c, '_' | '#' | '@' | '$'));
        match &self.source[start..self.at] {
            word if word.starts_with("@@") => Kind::SystemVariable,
            word if word.starts_with('@') => Kind::Variable,
            word if is_reserved(word) => Kind::Reserved,
            _ => Kind::Word,
        }
    }
}
