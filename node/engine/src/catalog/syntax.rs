//! Calls the parser, and gives its errors their numbers.

use duologue_tsql::ast::Statement;
use duologue_tsql::{DoubleQuotes, ParseError, ParseErrorKind as Fault};
use duologue_values::{ErrorKind, Result, SqlError};

pub(crate) fn parse(text: &str, quoted_identifier: bool) -> Result<Vec<Statement>> {
    let double_quotes = if quoted_identifier { DoubleQuotes::Name } else { DoubleQuotes::String };
    duologue_tsql::parse_batch_with(text, double_quotes).map_err(error)
}

pub(crate) fn error(error: ParseError) -> SqlError {
    let kind = match &error.kind {
        Fault::Interrupted(interrupt) => return (*interrupt).into(),
        Fault::Syntax { .. } => ErrorKind::Syntax,
        Fault::SyntaxAtKeyword { .. } => ErrorKind::SyntaxAtKeyword,
        Fault::UnclosedString(_) => ErrorKind::UnclosedQuote,
        Fault::UnclosedComment => ErrorKind::UnclosedComment,
        Fault::NameTooLong(_) => ErrorKind::IdentifierTooLong,
        Fault::EmptyName => ErrorKind::EmptyName,
        Fault::TooManyNameParts(_) => ErrorKind::TooManyNameParts,
        Fault::NotFirstInBatch(_) => ErrorKind::NotFirstInBatch,
        Fault::NestedTooDeeply => ErrorKind::NestedTooDeeply,
        Fault::Unsupported(_) => ErrorKind::Unsupported,
        Fault::ConditionExpected(_) => ErrorKind::ConditionExpected,
        Fault::NumberTooLong(_) => ErrorKind::NumberLiteralOutOfRange,
        Fault::FloatOutOfRange(_) => ErrorKind::FloatLiteralOutOfRange,
        Fault::OptionOutOfRange { option: "MAXRECURSION", .. } => ErrorKind::MaxRecursionOutOfRange,
        Fault::OptionOutOfRange { .. } => ErrorKind::NumberOutOfRange,
        Fault::UnknownOption { .. } => ErrorKind::UnknownOption,
        Fault::UnknownSetOption(_) => ErrorKind::UnknownFunction,
        Fault::UnknownTableHint(_) => ErrorKind::UnknownTableHint,
        Fault::RepeatedOption(_) => ErrorKind::RepeatedOption,
        Fault::UnknownQueueEvent(_) => ErrorKind::EventNotValidForQueue,
        Fault::DuplicateLabel(_) => ErrorKind::LabelDeclaredTwice,
        Fault::UnknownLabel(_) => ErrorKind::UnknownLabel,
        Fault::GotoIntoTryCatch => ErrorKind::GotoIntoTryCatch,
        Fault::BreakOutsideLoop => ErrorKind::BreakOutsideLoop,
        Fault::ContinueOutsideLoop => ErrorKind::ContinueOutsideLoop,
        Fault::RethrowOutsideCatch => ErrorKind::RethrowOutsideCatch,
        Fault::ReturnValueNotAllowed => ErrorKind::ReturnValueNotAllowed,
        Fault::UseInModule => ErrorKind::UseInModule,
        Fault::PositionalAfterNamed(_) => ErrorKind::PositionalAfterNamedArgument,
        Fault::OutputOfConstant => ErrorKind::OutputOfConstant,
        Fault::SelectMixesAssignment => ErrorKind::AssignmentMixedWithRetrieval,
        Fault::ReceiveMixesAssignment => ErrorKind::ReceiveAssignsAndReturns,
        Fault::ReceiveAssignsWithInto => ErrorKind::ReceiveAssignsAndInserts,
        Fault::OrderByInSubquery => ErrorKind::OrderByInSubquery,
        Fault::XmlArgumentNotLiteral { .. } => ErrorKind::XmlArgumentNotLiteral,
    };
    kind.with(error.to_string()).at_line(error.line)
}
