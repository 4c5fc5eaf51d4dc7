//! Names of one or more parts, variables, aliases and types.

use super::{Parser, Result};
use crate::ast::{ColumnName, NameOrVariable, ObjectName, TypeArgument, TypeName};
use crate::error::excerpt;
use crate::lexer::{Kind, unquote};
use crate::{MAX_NAME_LENGTH, ParseErrorKind};

const TYPES_OF_SEVERAL_WORDS: &[(&str, &str)] = &[
    ("DOUBLE PRECISION", "float"),
    ("BINARY VARYING", "varbinary"),
    ("CHAR VARYING", "varchar"),
    ("CHARACTER VARYING", "varchar"),
    ("NCHAR VARYING", "nvarchar"),
    ("NATIONAL CHAR VARYING", "nvarchar"),
    ("NATIONAL CHARACTER VARYING", "nvarchar"),
    ("NATIONAL CHAR", "nchar"),
    ("NATIONAL CHARACTER", "nchar"),
    ("NATIONAL TEXT", "ntext"),
];

/// A dotted name, before it is known what it names.
pub(super) struct Path {
    start: usize,
    /// The parts before the last, aligned to the right.
    qualifiers: [Option<String>; 3],
    last: String,
}

impl Parser<'_> {
    pub(super) fn is_name_at(&self, index: usize) -> bool {
        matches!(self.kind_at(index), Kind::Word | Kind::Bracketed | Kind::DoubleQuoted)
    }

    /// Whether a name is next that is not the start of another statement.
    pub(super) fn at_optional_name(&self) -> bool {
        self.is_name_at(self.position) && !self.at_unreserved_statement()
    }

    /// Takes the word only if a name follows it.
    pub(super) fn eat_before_name(&mut self, word: &'static str) -> bool {
        let start = self.position;
        let is_there = self.eat(word) && self.at_optional_name();
        if !is_there {
            self.position = start;
        }
        is_there
    }

    pub(super) fn name(&mut self) -> Result<String> {
        let text = self.text_at(self.position);
        match self.kind() {
            Kind::Word => self.take_as_name(text.to_owned()),
            Kind::Bracketed | Kind::DoubleQuoted => self.take_as_name(unquote(text)),
            _ => Err(self.expected("a name")),
        }
    }

    fn take_as_name(&mut self, name: String) -> Result<String> {
        if name.is_empty() {
            return Err(self.error(ParseErrorKind::EmptyName));
        }
        if name.len() > MAX_NAME_LENGTH && name.encode_utf16().count() > MAX_NAME_LENGTH {
            return Err(self.error(ParseErrorKind::NameTooLong(excerpt(&name))));
        }
        self.advance();
        Ok(name)
    }

    /// A column's alias may also be a string.
    pub(super) fn name_or_string(&mut self) -> Result<String> {
        if self.at_string() { self.take_as_name(unquote(self.text_at(self.position))) } else { self.name() }
    }

    /// The name of an option, in upper case. It may be a reserved word.
    pub(super) fn option_name(&mut self) -> Result<String> {
        match self.kind() {
            Kind::Word | Kind::Reserved => self.take_as_name(self.text_at(self.position).to_ascii_uppercase()),
            _ => Err(self.expected("an option")),
        }
    }

    pub(super) fn variable(&mut self) -> Result<String> {
        if self.kind() != Kind::Variable {
            return Err(self.expected("a variable"));
        }
        let name = self.take_as_name(self.text_at(self.position).to_owned())?;
        self.mentions.iter_mut().for_each(|mentions| mentions.variables.push(name.clone()));
        Ok(name)
    }

    pub(super) fn declared_variable(&mut self) -> Result<String> {
        self.variable().inspect(|name| self.mentions.iter_mut().for_each(|all| all.declared.push(name.clone())))
    }

    pub(super) fn name_or_variable(&mut self) -> Result<NameOrVariable> {
        match self.kind() {
            Kind::Variable => self.variable().map(NameOrVariable::Variable),
            _ => self.name().map(NameOrVariable::Name),
        }
    }

    /// `[(name, ...)]`
    pub(super) fn optional_names(&mut self) -> Result<Vec<String>> {
        if self.at("(") && !self.at_subquery() { self.parenthesized_list(Self::name) } else { Ok(Vec::new()) }
    }

    /// `[AUTHORIZATION owner]`
    pub(super) fn owner(&mut self) -> Result<Option<String>> {
        self.after("AUTHORIZATION", Self::name)
    }

    /// Stops before `.*`, and, if `methods` may follow, before the dot of an xml method.
    pub(super) fn path(&mut self, methods: bool) -> Result<Path> {
        let mut path = Path { start: self.position, qualifiers: [None, None, None], last: self.name()? };
        let mut parts = 1;
        while self.at(".") && !self.next_is("*") && !(methods && self.at_xml_method()) {
            self.advance();
            path.qualifiers.rotate_left(1);
            path.qualifiers[2] = Some(path.last);
            while self.eat(".") {
                path.qualifiers.rotate_left(1);
                path.qualifiers[2] = None;
                parts += 1;
            }
            path.last = self.name()?;
            parts += 1;
        }
        if parts > 4 {
            return Err(self.too_many_parts(path.start));
        }
        Ok(path)
    }

    fn too_many_parts(&self, start: usize) -> Box<crate::ParseError> {
        self.error_at(start, ParseErrorKind::TooManyNameParts(excerpt(self.span_from(start).text(self.source))))
    }

    pub(super) fn path_to_object(&self, path: Path) -> Result<ObjectName> {
        match path.qualifiers {
            [None, database, schema] => Ok(ObjectName { database, schema, name: path.last }),
            _ => Err(self.error_at(path.start, ParseErrorKind::Unsupported("linked servers".into()))),
        }
    }

    pub(super) fn path_to_column(&self, path: Path) -> Result<ColumnName> {
        match path.qualifiers {
            [None, None, None] => Ok(ColumnName { table: None, name: path.last }),
            [database, schema, Some(name)] => {
                Ok(ColumnName { table: Some(ObjectName { database, schema, name }), name: path.last })
            }
            _ => Err(self.too_many_parts(path.start)),
        }
    }

    pub(super) fn object_name(&mut self) -> Result<ObjectName> {
        // A name may keep the dots of the parts that it leaves out.
        for _ in 0..3 {
            self.eat(".");
        }
        let path = self.path(false)?;
        self.path_to_object(path)
    }

    /// `[schema.]name`, for objects that cannot be named from another database.
    pub(super) fn local_name(&mut self) -> Result<ObjectName> {
        let start = self.position;
        let name = self.object_name()?;
        if name.database.is_some() { Err(self.too_many_parts(start)) } else { Ok(name) }
    }

    pub(crate) fn type_name(&mut self) -> Result<TypeName> {
        let ObjectName { schema, name, .. } = match self.eat_one(TYPES_OF_SEVERAL_WORDS) {
            Some(name) => ObjectName::bare(name),
            None if self.is_name_at(self.position) => self.local_name()?,
            None => return Err(self.expected("a type")),
        };
        let mut arguments = Vec::new();
        if self.at("(") && !self.at_subquery() {
            if name.eq_ignore_ascii_case("xml") && self.is_name_at(self.position + 1) {
                return Err(self.unsupported("xml typed by a schema collection"));
            }
            arguments = self.parenthesized_list(|p| {
                if p.eat("MAX") { Ok(TypeArgument::Max) } else { p.integer().map(TypeArgument::Number) }
            })?;
        }
        Ok(TypeName { schema, name, arguments })
    }
}
