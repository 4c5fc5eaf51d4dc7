//! The type and the body of a message, as SEND and PUBLISH write them.

use bytes::Bytes;
use duologue_broker::Encoding;
use duologue_broker::catalog::ValidationClass;
use duologue_documents::json;
use duologue_governor::{aside, sized};
use duologue_tsql::ast::{self, NameOrVariable};
use duologue_values::{ErrorKind, Result, SqlType, Text, Value, check_explicit};

use super::operands::bind_name_or_default;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;

pub(super) struct Message {
    message_type: Expr,
    body: Option<Expr>,
    encoding: Option<Encoding>,
}

pub(super) struct Evaluated {
    pub message_type: Text,
    pub body: Bytes,
    pub encoding: Option<Encoding>,
}

impl Message {
    pub fn bind(
        binder: &mut Binder<'_>,
        message_type: &Option<NameOrVariable>,
        body: &Option<ast::Expr>,
    ) -> Result<Self> {
        let body = body.as_ref().map(|body| binder.standalone(body)).transpose()?;
        body.iter().for_each(|body| binder.expect(body.shape, SqlType::VARBINARY_MAX));
        body.iter().try_for_each(|body| check_explicit(body.shape.ty, SqlType::VARBINARY_MAX))?;
        Ok(Self {
            message_type: bind_name_or_default(binder, message_type)?,
            encoding: body.as_ref().and_then(|body| encoding_of(body.shape.ty)),
            body: body.map(|body| body.converted(SqlType::VARBINARY_MAX)),
        })
    }

    #[inline]
    pub async fn evaluate(&self, cx: &mut Context<'_>) -> Result<Evaluated> {
        let Value::Text(message_type) = cx.eval(&self.message_type, &[]).await? else {
            return Err(ErrorKind::UnknownMessageType.with("MESSAGE TYPE is NULL."));
        };
        let body = match &self.body {
            Some(body) => match cx.eval(body, &[]).await? {
                Value::Binary(bytes) => bytes,
                _ => return Err(ErrorKind::NullBody.with("A message body cannot be NULL. Leave it out to send none.")),
            },
            None => Default::default(),
        };
        let is_json = || {
            let catalog = cx.session.catalog();
            let found = catalog
                .database(cx.session.database.id)
                .and_then(|database| database.message_types.find(&message_type));
            found.is_ok_and(|found| found.validation.class() == ValidationClass::Json)
        };
        // The validation reads UTF-8, as other programs do, while T-SQL reads `varchar` as code page 1252.
        let is_escaped =
            self.encoding == Some(Encoding::Windows1252) && !aside(body.len(), || body.is_ascii()) && is_json();
        let escape = || json::to_ascii(&Text::from_cp1252(&body)).into();
        let body = if is_escaped { sized(body.len(), 8 * body.len(), escape)? } else { body };
        Ok(Evaluated { message_type, body, encoding: self.encoding.or(cx.session.binary_encoding) })
    }
}

/// How a value of this type becomes `varbinary`, if it is text.
fn encoding_of(ty: SqlType) -> Option<Encoding> {
    match ty {
        SqlType::Char(_) | SqlType::VarChar(_) => Some(Encoding::Windows1252),
        SqlType::NChar(_) | SqlType::NVarChar(_) | SqlType::Xml => Some(Encoding::Utf16),
        _ => None,
    }
}
