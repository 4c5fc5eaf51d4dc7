//! OPENJSON as an item of FROM.

use duologue_documents::json::{KEY_TYPE, OpenColumn, OpenRows, Path, null_path, text_of};
use duologue_tsql::ast::{self, JsonColumn};
use duologue_values::{Collation, ErrorKind, Result, SqlType, TypeContext, Value};

use crate::query::binder::Binder;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::bind::resolve_type;
use crate::query::expr::typed::{Collating, Shape};
use crate::query::select::Query;
use crate::query::{Cursor, Next, Relation, Rows};

struct OpenJson {
    document: Expr,
    path: Option<Expr>,
    columns: Vec<OpenColumn>,
}

impl Binder<'_> {
    pub fn open_json(&mut self, arguments: &[ast::Expr], columns: &[JsonColumn]) -> Result<Query> {
        let (document, path) = match arguments {
            [document] => (document, None),
            [document, path] => (document, Some(path)),
            _ => return Err(ErrorKind::TooManyArguments.with("OPENJSON takes a text and at most one path.")),
        };
        let document = self.standalone(document)?;
        let path = path.map(|path| self.standalone(path)?.implicitly(SqlType::NVARCHAR_MAX)).transpose()?;
        let declared = columns.iter().map(|column| declared_column(column, document.shape));
        let (columns, mut fields): (Vec<_>, Vec<_>) = declared.collect::<Result<_>>()?;
        if fields.is_empty() {
            fields = default_fields(document.shape)?;
        }
        let document =
            if document.shape.ty.is_binary() { document.expr } else { document.implicitly(SqlType::NVARCHAR_MAX)? };
        Ok(Query { relation: Box::new(OpenJson { document, path, columns }), fields })
    }
}

fn declared_column(column: &JsonColumn, document: Shape) -> Result<(OpenColumn, Field)> {
    let ty = resolve_type(&column.data_type, TypeContext::Declaration)?;
    let path = column.path.as_deref().map_or_else(|| Ok(Path::member(&column.name)), Path::parse)?;
    let mut shape = Shape { is_json: column.as_json, ..Shape::computed(ty, [document]) };
    if let Some(collation) = &column.collation {
        if !ty.is_text() {
            return Err(ErrorKind::CollateNeedsText.with(format!("COLLATE needs a string, not a {ty}.")));
        }
        shape.collating = Collating::Column(Collation::resolve(collation)?);
    }
    Ok((OpenColumn::new(path, ty, column.as_json)?, Field::new(column.name.as_str(), shape)))
}

fn default_fields(document: Shape) -> Result<Vec<Field>> {
    let collating = Collating::Column(Collation::resolve("Latin1_General_BIN2")?);
    Ok(vec![
        Field::new("key", Shape { nullable: false, collating, ..Shape::new(KEY_TYPE) }),
        Field::new("value", Shape::computed(SqlType::NVARCHAR_MAX, [document])),
        Field::new("type", Shape { nullable: false, ..Shape::new(SqlType::TinyInt) }),
    ])
}

impl OpenJson {
    async fn start(&self, cx: &mut Context<'_>) -> Result<Option<OpenRows<'_>>> {
        let document = match cx.eval(&self.document, &[]).await? {
            Value::Text(text) => text,
            Value::Binary(bytes) => text_of(&bytes)?,
            _ => return Ok(None),
        };
        let path = match &self.path {
            Some(path) => match cx.eval(path, &[]).await? {
                Value::Text(path) => Path::parse(&path)?,
                _ => return Err(null_path()),
            },
            None => Path::default(),
        };
        OpenRows::new(document, &path, &self.columns).map(Some)
    }
}

impl Relation for OpenJson {
    fn open<'p>(&'p self, _: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Opening { plan: self, rows: None }))
    }
}

struct Opening<'p> {
    plan: &'p OpenJson,
    rows: Option<OpenRows<'p>>,
}

impl Cursor for Opening<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            cx.pause().await?;
            if self.rows.is_none() {
                self.rows = self.plan.start(cx).await?;
            }
            self.rows.as_mut().map_or(Ok(None), OpenRows::next_row)
        })
    }
}
