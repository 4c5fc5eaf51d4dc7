//! STRING_SPLIT.

use duologue_tsql::ast::{self, Literal};
use duologue_values::{ErrorKind, Length, Result, SqlType, Value};

use crate::query::binder::Binder;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::typed::{Shape, Typed};
use crate::query::select::Query;
use crate::query::{Cursor, Next, Relation, Rows};

struct Split {
    text: Expr,
    separator: Expr,
    numbered: bool,
}

impl Binder<'_> {
    pub(crate) fn string_split(&mut self, arguments: &[ast::Expr]) -> Result<Query> {
        let (text, separator, numbered) = match arguments {
            [text, separator] => (text, separator, false),
            [text, separator, ordinal] => (text, separator, wants_ordinal(ordinal)?),
            [] | [_] => {
                return Err(ErrorKind::TooFewArguments.with("STRING_SPLIT needs a text and a separator."));
            }
            _ => return Err(ErrorKind::TooManyArguments.with("STRING_SPLIT takes at most 3 arguments.")),
        };
        let (text, separator) = (self.text_argument(text)?, self.text_argument(separator)?);
        let unicode = text.shape.ty.is_unicode() || separator.shape.ty.is_unicode();
        let length = text.shape.ty.length().filter(|length| !unicode || *length <= Length::Limit(4000));
        let ty = if unicode { SqlType::NVARCHAR_MAX } else { SqlType::VARCHAR_MAX }
            .with_length(length.unwrap_or(Length::Max));
        let mut fields = vec![Field::new("value", Shape::computed(ty, [text.shape]))];
        fields
            .extend(numbered.then(|| Field::new("ordinal", Shape { nullable: false, ..Shape::new(SqlType::BigInt) })));
        Ok(Query { relation: Box::new(Split { text: text.expr, separator: separator.expr, numbered }), fields })
    }

    fn text_argument(&mut self, argument: &ast::Expr) -> Result<Typed> {
        let argument = self.standalone(argument)?;
        match argument.shape.ty {
            ty if ty.is_text() || ty == SqlType::Null => Ok(argument),
            ty => Err(ErrorKind::BadArgumentType.with(format!("STRING_SPLIT needs strings, not a {ty}."))),
        }
    }
}

fn wants_ordinal(argument: &ast::Expr) -> Result<bool> {
    match argument {
        ast::Expr::Literal(Literal::Null | Literal::Int(0)) => Ok(false),
        ast::Expr::Literal(Literal::Int(1)) => Ok(true),
        ast::Expr::Cast(cast) => wants_ordinal(&cast.operand),
        ast::Expr::Literal(_) => {
            Err(ErrorKind::BadOrdinalArgument.with("The third argument of STRING_SPLIT is 0 or 1."))
        }
        _ => Err(ErrorKind::OrdinalNotConstant.with("The third argument of STRING_SPLIT must be a constant.")),
    }
}

impl Relation for Split {
    fn open<'p>(&'p self, _: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Splitting { plan: self, arguments: None, start: 0, count: 0 }))
    }
}

struct Splitting<'p> {
    plan: &'p Split,
    arguments: Option<(Value, char)>,
    /// Where the next piece begins; past the end after the last.
    start: usize,
    count: i64,
}

impl Split {
    async fn arguments(&self, cx: &mut Context<'_>) -> Result<(Value, char)> {
        let separator = cx.eval(&self.separator, &[]).await?;
        let mut characters = separator.as_str().unwrap_or_default().chars();
        let (Some(separator), None) = (characters.next(), characters.next()) else {
            return Err(ErrorKind::WrongParameterType.with("The separator of STRING_SPLIT must be one character."));
        };
        Ok((cx.eval(&self.text, &[]).await?, separator))
    }
}

impl Cursor for Splitting<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            cx.pause().await?;
            let (text, separator) = match &self.arguments {
                Some(arguments) => arguments,
                None => &*self.arguments.insert(self.plan.arguments(cx).await?),
            };
            let Some(rest) = text.as_str().and_then(|text| text.get(self.start..)) else { return Ok(None) };
            let piece = rest.split_once(*separator).map_or(rest, |(piece, _)| piece);
            self.start += piece.len() + separator.len_utf8();
            self.count += 1;
            Ok(Some([piece.into()].into_iter().chain(self.plan.numbered.then_some(Value::Int(self.count))).collect()))
        })
    }
}
