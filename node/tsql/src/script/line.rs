//! What one line of a script means: where its strings and comments are, and whether it is `GO` or a directive.

use super::{OnError, Order, ScriptErrorKind};

/// What a place in the text is inside of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Context {
    #[default]
    Code,
    /// A string or name that this character closes.
    Quoted(char),
    LineComment,
    /// With its depth.
    BlockComment(usize),
}

impl Context {
    pub fn is_comment(self) -> bool {
        matches!(self, Self::LineComment | Self::BlockComment(_))
    }

    /// Moves over `text`, and tells whether it held anything but comments and spaces.
    pub fn scan(&mut self, text: &str) -> bool {
        let mut has_code = false;
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            *self = match (*self, c) {
                (Self::Code, '-') if chars.next_if_eq(&'-').is_some() => Self::LineComment,
                (Self::Code, '/') if chars.next_if_eq(&'*').is_some() => Self::BlockComment(1),
                (Self::Code, '\'' | '"') => Self::Quoted(c),
                (Self::Code, '[') => Self::Quoted(']'),
                (Self::Quoted(close), _) if c == close && chars.next_if_eq(&close).is_none() => Self::Code,
                (Self::LineComment, '\n') => Self::Code,
                (Self::BlockComment(depth), '/') if chars.next_if_eq(&'*').is_some() => Self::BlockComment(depth + 1),
                (Self::BlockComment(depth), '*') if chars.next_if_eq(&'/').is_some() => {
                    *self = if depth == 1 { Self::Code } else { Self::BlockComment(depth - 1) };
                    continue;
                }
                (unchanged, _) => unchanged,
            };
            has_code |= !self.is_comment() && !c.is_whitespace();
        }
        has_code
    }
}

/// A line that is for the client.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Command<'a> {
    /// `comment` is the rest of the line, where a block comment may begin.
    Go {
        repeat: u32,
        comment: &'a str,
    },
    /// No value removes the variable.
    SetVariable {
        name: &'a str,
        value: Option<String>,
    },
    Include(String),
    OnError(OnError),
    Order(Order),
}

impl<'a> Command<'a> {
    /// Reads a line that starts outside strings and comments. `None` means that it is T-SQL.
    /// The directives that are [`Order`]s are read only if `orders` has their names.
    pub fn read(line: &'a str, orders: &[&str]) -> Result<Option<Self>, ScriptErrorKind> {
        let line = line.trim_start();
        if line.starts_with("!!") || line.starts_with(":!!") {
            return Err(ScriptErrorKind::UnsupportedDirective("!!".into()));
        }
        let (word, rest) = split_name(line.strip_prefix(':').unwrap_or(line));
        if !line.starts_with(':') {
            return if word.eq_ignore_ascii_case("go") { Self::go(rest) } else { Ok(None) };
        }
        let (command, usage) = match word.to_ascii_lowercase().as_str() {
            "" => return Ok(None),
            "setvar" => (Self::set_variable(rest), ":setvar NAME \"value\""),
            "r" => (argument(rest).filter(|name| !name.is_empty()).map(Self::Include), ":r \"file\""),
            "on" => (Self::on_error(rest), ":on error exit, or :on error ignore"),
            name if orders.contains(&name) => return Order::read(name, rest).map(Self::Order).map(Some),
            _ => return Err(ScriptErrorKind::UnsupportedDirective(format!(":{word}"))),
        };
        command.map(Some).ok_or(ScriptErrorKind::Malformed(usage))
    }

    fn go(rest: &'a str) -> Result<Option<Self>, ScriptErrorKind> {
        let rest = rest.trim_start();
        let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        let comment = rest.trim_start().trim_start_matches(';');
        if Context::Code.scan(comment) {
            return Ok(None);
        }
        match if digits.is_empty() { Ok(1) } else { digits.parse() } {
            Ok(repeat @ 1..) => Ok(Some(Self::Go { repeat, comment })),
            _ => Err(ScriptErrorKind::Malformed("GO, or GO and a count from 1 to 4294967295")),
        }
    }

    fn set_variable(rest: &'a str) -> Option<Self> {
        let (name, rest) = split_name(rest.trim_start());
        if name.is_empty() || rest.starts_with(|c: char| !c.is_whitespace()) {
            return None;
        }
        let value = if Context::Code.scan(rest) { Some(argument(rest)?) } else { None };
        Some(Self::SetVariable { name, value })
    }

    fn on_error(rest: &str) -> Option<Self> {
        let (error, rest) = split_name(rest.trim_start());
        match argument(rest).filter(|_| error.eq_ignore_ascii_case("error"))?.to_ascii_lowercase().as_str() {
            "exit" => Some(Self::OnError(OnError::Exit)),
            "ignore" => Some(Self::OnError(OnError::Ignore)),
            _ => None,
        }
    }
}

/// Splits off the name of a directive or variable, which may be empty.
pub(super) fn split_name(text: &str) -> (&str, &str) {
    let mut end = text.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '-')).unwrap_or(text.len());
    end = text[..end].find("--").unwrap_or(end);
    text.split_at(end)
}

/// A directive's last argument. Spaces in it must be inside double quotes, and only a comment may follow it.
fn argument(text: &str) -> Option<String> {
    let mut value = String::new();
    let mut quoted = false;
    let mut chars = text.trim_start().chars().peekable();
    while let Some(c) = chars.next_if(|c| quoted || !c.is_whitespace()) {
        if c != '"' || (quoted && chars.next_if_eq(&'"').is_some()) {
            value.push(c);
        } else {
            quoted = !quoted;
        }
    }
    let mut context = Context::Code;
    let more_follows = context.scan(&chars.collect::<String>()) || matches!(context, Context::BlockComment(_));
    (!quoted && !more_follows).then_some(value)
}
