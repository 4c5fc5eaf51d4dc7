//! OPENXML as an item of FROM.

use duologue_documents::xml::OpenXmlColumn;
use duologue_governor::Bulk;
use duologue_tsql::ast::{self, OpenXmlColumns, TableSource};
use duologue_values::{Result, SqlType, TypeContext};

use crate::output::Provenance;
use crate::query::binder::Binder;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::bind::resolve_type;
use crate::query::expr::typed::Shape;
use crate::query::operators::buffered::{AllAtOnce, open_buffered};
use crate::query::select::Query;
use crate::query::{Relation, Row, Rows};

struct OpenXml {
    /// The handle, the pattern of the rows, and perhaps the flags.
    arguments: Vec<Expr>,
    columns: Vec<OpenXmlColumn>,
}

impl Binder<'_> {
    pub fn open_xml(&mut self, call: &ast::OpenXml) -> Result<Query> {
        let arguments = call.arguments.iter().zip([SqlType::Int, SqlType::NVARCHAR_MAX, SqlType::Int]);
        let arguments = arguments.map(|(argument, ty)| self.expr_as(argument, ty)).collect::<Result<_>>()?;
        let columns: Vec<_> = match &call.columns {
            OpenXmlColumns::Listed(listed) => {
                let column = |(name, ty, pattern): &(String, _, Option<String>)| {
                    let ty = resolve_type(ty, TypeContext::Declaration)?;
                    Ok(OpenXmlColumn { name: name.clone(), ty, pattern: pattern.clone() })
                };
                listed.iter().map(column).collect::<Result<_>>()?
            }
            OpenXmlColumns::OfTable(name) => {
                let table =
                    TableSource::Table { name: ast::TableName::Object(name.clone()), alias: None, hints: Vec::new() };
                let fields = self
                    .sources(&[table])?
                    .fields
                    .into_iter()
                    .filter(|field| field.shape.provenance == Provenance::Column);
                fields
                    .map(|field| OpenXmlColumn { name: field.name.to_string(), ty: field.shape.ty, pattern: None })
                    .collect()
            }
        };
        let fields = columns.iter().map(|column| Field::new(column.name.as_str(), Shape::new(column.ty))).collect();
        Ok(Query { relation: Box::new(OpenXml { arguments, columns }), fields })
    }
}

impl Relation for OpenXml {
    fn open<'p>(&'p self, _: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(open_buffered(self))
    }
}

impl AllAtOnce for OpenXml {
    async fn all_rows(&self, cx: &mut Context<'_>) -> Result<Bulk<Vec<Row>>> {
        let arguments = cx.eval_all(&self.arguments, &[]).await?;
        let flags = arguments.get(2).and_then(|flags| flags.as_int()).unwrap_or(0);
        let document = cx.session.documents.get(arguments[0].as_int())?;
        document.rows(arguments[1].as_str().unwrap_or_default(), flags, &self.columns).map(Bulk)
    }
}
