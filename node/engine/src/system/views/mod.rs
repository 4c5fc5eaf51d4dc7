//! System views. Each is a static description, and a function that makes its rows as they are read.

pub(crate) mod broker;
mod cluster;
mod constraints;
mod counters;
mod databases;
mod define;
pub(crate) mod host;
mod information;
mod locks;
mod modules;
mod node;
pub(super) mod objects;
mod partitions;
mod replicas;
pub(super) mod security;
mod sequences;
pub(super) mod sessions;
pub(super) mod tables;
pub(super) mod tokens;
mod types;

use std::sync::Arc;

pub(crate) use define::{object_view, view};
use duologue_governor::pause;
use duologue_tsql::ast::ObjectName;
use duologue_txn::catalog::{Class, Entry, Namespace, Permission, Registry, Securable};
use duologue_txn::names::same_name;
use duologue_txn::{DatabaseId, FIRST_USER_ID, PrincipalId};
use duologue_values::{Collation, Result, SqlType, Value};
use futures_util::future::LocalBoxFuture;

use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::catalog::need::Right;
use crate::catalog::object::Object;
use crate::query::access::Reach;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::eval::Evaluate;
use crate::query::expr::typed::{Collating, Shape};
use crate::query::select::Query;
use crate::query::{Cursor, Next, Relation, Row, Rows, iterate};

/// Every module's list of views.
static VIEWS: &[&[SystemView]] = &[
    objects::VIEWS,
    tables::VIEWS,
    constraints::VIEWS,
    information::constraints::VIEWS,
    information::domains::VIEWS,
    information::routines::VIEWS,
    information::usage::VIEWS,
    types::VIEWS,
    modules::VIEWS,
    partitions::VIEWS,
    databases::VIEWS,
    sessions::VIEWS,
    locks::VIEWS,
    counters::VIEWS,
    security::VIEWS,
    tokens::VIEWS,
    host::VIEWS,
    node::VIEWS,
    sequences::VIEWS,
    super::properties::VIEWS,
    replicas::VIEWS,
    cluster::VIEWS,
    broker::activation::VIEWS,
    broker::catalog::VIEWS,
    broker::network::VIEWS,
    broker::notifications::VIEWS,
    broker::schema_collections::VIEWS,
    broker::conversations::VIEWS,
    broker::dead_letters::VIEWS,
    broker::forwarding::VIEWS,
    broker::health::VIEWS,
    broker::set_aside::VIEWS,
    broker::topics::VIEWS,
];

/// Folding a longer text would take longer than a scan.
const MAX_SOUGHT_BYTES: usize = 4096;

pub(crate) const NAME: SqlType = SqlType::SYSNAME;
pub(crate) const CODE: SqlType = SqlType::Char(2);
pub(crate) const DESCRIPTION: SqlType = SqlType::nvarchar(60);

/// A view's rows, each with one value of the right type for each column.
pub(crate) type ViewRows = Box<dyn Iterator<Item = Result<Row>>>;

pub(crate) struct SystemView {
    pub schema: &'static str,
    pub name: &'static str,
    pub columns: &'static [ViewColumn],
    pub rows: ViewSource,
}

pub(crate) enum ViewSource {
    Ready(fn(&mut Context<'_>, &ViewRequest) -> Result<ViewRows>),
    /// For a view that has to ask an actor first.
    Awaited(fn(&mut Context<'_>, &ViewRequest) -> LocalBoxFuture<'static, Result<ViewRows>>),
}

/// A view that takes arguments.
pub(crate) struct TableFunction {
    pub parameters: &'static [SqlType],
    pub view: SystemView,
}

pub(crate) struct ViewColumn {
    name: &'static str,
    shape: Shape,
    sought: Option<Sought>,
    is_hidden: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sought {
    ByColumn,
    /// The column holds the name of the catalog entry that the row is made from.
    AsName,
    AsId,
}

impl ViewColumn {
    /// Never NULL, and of the default collation.
    pub const fn new(name: &'static str, ty: SqlType) -> Self {
        Self { name, shape: Shape { nullable: false, ..Shape::new(ty) }, sought: None, is_hidden: false }
    }

    pub const fn nullable(self) -> Self {
        Self { shape: Shape { nullable: true, ..self.shape }, ..self }
    }

    /// The view goes straight to the rows that have a [wanted](ViewRequest::wanted) value, so joins may look them up.
    pub const fn sought(self) -> Self {
        Self { sought: Some(Sought::ByColumn), ..self }
    }

    /// It is the name of the row's catalog entry, which is then found without a scan.
    pub const fn entry_name(self) -> Self {
        Self { sought: Some(Sought::AsName), ..self }
    }

    /// The same for the entry's id.
    pub const fn entry_id(self) -> Self {
        Self { sought: Some(Sought::AsId), ..self }
    }

    /// Compared byte for byte.
    pub const fn binary(self) -> Self {
        Self { shape: Shape { collating: Collating::of_column(Collation::Binary), ..self.shape }, ..self }
    }

    /// `*` leaves it out.
    pub const fn hidden(self) -> Self {
        Self { is_hidden: true, ..self }
    }

    pub fn field(&self) -> Field {
        let field = Field::new(self.name, self.shape);
        if self.is_hidden { field.hidden() } else { field }
    }
}

/// What one reading of a view asks for.
pub(crate) struct ViewRequest {
    /// The one that the view's name gave, or the current one.
    pub database: DatabaseId,
    wanted: Vec<(&'static ViewColumn, Value)>,
    /// Those of a table-valued function.
    pub arguments: Vec<Value>,
}

impl ViewRequest {
    pub fn of_function(database: DatabaseId, arguments: Vec<Value>) -> Self {
        Self { database, wanted: Vec::new(), arguments }
    }

    pub fn database(&self, cx: &Context<'_>) -> Result<Arc<Database>> {
        cx.session.catalog().database(self.database).cloned().numbered()
    }

    /// Those that the caller may see.
    pub fn objects_in(&self, cx: &Context<'_>, namespace: Namespace) -> Result<Vec<Arc<Object>>> {
        let (database, rights) = (self.database(cx)?, cx.session.rights());
        let objects: Vec<_> = match self.wanted_name() {
            Some(name) => database.objects_named(name).filter(|object| object.name.namespace == namespace).collect(),
            None => database.objects_in(namespace).collect(),
        };
        Ok(paced(objects).filter(|object| rights.sees(&database, Class::Object.of(object.id))).cloned().collect())
    }

    /// At least those that the request wants.
    pub fn entries_of<'r, T: Entry>(&self, registry: &'r Registry<T>) -> Vec<&'r Arc<T>> {
        match (self.wanted_id(), self.wanted_name()) {
            (Some(id), _) => registry.get(id.into()).into_iter().collect(),
            (_, Some(name)) => registry.named_like(name).collect(),
            _ => registry.iter().collect(),
        }
    }

    fn sought(&self, role: Sought) -> Option<&Value> {
        self.wanted.iter().find(|(column, _)| column.sought == Some(role)).map(|(_, value)| value)
    }

    fn wanted_id(&self) -> Option<i32> {
        self.sought(Sought::AsId)?.as_int()?.try_into().ok()
    }

    /// The catalog gives a final sigma its own lower case, and `=` does not.
    pub fn wanted_name(&self) -> Option<&str> {
        self.sought(Sought::AsName)?
            .as_str()
            .filter(|name| name.len() <= MAX_SOUGHT_BYTES && !name.contains(['Σ', 'σ', 'ς']))
    }

    /// The value that the query's WHERE holds a column to, if any. Rows that have another may be left out.
    ///
    /// It is equal as `=` sees it: an `int` column may be held to a decimal, and a string may differ in case.
    pub fn wanted(&self, column: &str) -> Option<&Value> {
        self.wanted.iter().find(|(own, _)| own.name == column).map(|(_, value)| value)
    }
}

/// The entries of a class that are built in or that the caller may see, each with its owner.
pub(crate) fn owned<T: Entry>(
    class: Class,
    registry: fn(&Database) -> &Registry<T>,
) -> impl Fn(&Context<'_>, &ViewRequest) -> Result<Vec<Owned<T>>> {
    move |cx, request| {
        let (database, rights) = (request.database(cx)?, cx.session.rights());
        let all = paced(request.entries_of(registry(&database))).map(|entry| (entry, class.of(entry.id())));
        let seen = all.filter(|(_, securable)| securable.id < FIRST_USER_ID || rights.sees(&database, *securable));
        Ok(seen.map(|(entry, securable)| (entry.clone(), database.owner_of(securable))).collect())
    }
}

/// For a loop over the catalog, which may be large.
pub(crate) fn paced<I: IntoIterator>(items: I) -> impl Iterator<Item = I::Item> {
    items.into_iter().inspect(|_| pause())
}

type Owned<T> = (Arc<T>, PrincipalId);

pub(crate) fn find(name: &ObjectName) -> Option<&'static SystemView> {
    let schema = name.schema.as_deref().unwrap_or("dbo");
    // `sysobjects` and its kin are older than schemas.
    let is_old = |view: &SystemView| view.name.starts_with("sys") && !view.name.contains('_');
    let answers_in_schema =
        |view: &SystemView| same_name(view.schema, schema) || (is_old(view) && same_name("dbo", schema));
    all().find(|view| same_name(view.name, &name.name) && answers_in_schema(view))
}

pub(crate) fn all() -> impl Iterator<Item = &'static SystemView> {
    VIEWS.iter().copied().flatten()
}

impl SystemView {
    /// What reading it needs. Most leave out the rows that the caller may not see.
    pub fn right(&self) -> Right {
        let others =
            ["nodes", "replicas", "dm_tran_locks", "dm_os_performance_counters", "dm_os_sys_info", "dm_os_schedulers"];
        if self.name.starts_with("dm_broker_") || others.contains(&self.name) {
            Right::Hold(Permission::ViewServerState, Securable::SERVER)
        } else {
            Right::Entry
        }
    }

    /// Whether delivering a message changes it.
    pub fn shows_dialogs(&self) -> bool {
        ["conversation_endpoints", "conversation_groups", "transmission_queue"].contains(&self.name)
    }

    pub async fn all_rows(&self, cx: &mut Context<'_>, request: ViewRequest) -> Result<Vec<Row>> {
        match self.rows {
            ViewSource::Ready(rows) => rows(cx, &request)?.collect(),
            ViewSource::Awaited(rows) => rows(cx, &request).await?.collect(),
        }
    }

    pub fn scan(&'static self, database: DatabaseId) -> Query {
        let fields = self.columns.iter().map(ViewColumn::field).collect();
        Query { relation: Box::new(ViewScan { view: self, database, pinned: Vec::new() }), fields }
    }
}

struct ViewScan {
    view: &'static SystemView,
    database: DatabaseId,
    pinned: Vec<(&'static ViewColumn, Expr)>,
}

impl Relation for ViewScan {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        // A value that fails to convert is left for the filter to report.
        let wanted = self.pinned.iter().filter_map(|(column, value)| Some((*column, value.evaluate(cx, &[]).ok()?)));
        let request = ViewRequest { database: self.database, wanted: wanted.collect(), arguments: Vec::new() };
        Ok(match self.view.rows {
            ViewSource::Ready(rows) => iterate(rows(cx, &request)?),
            ViewSource::Awaited(rows) => {
                Box::new(Awaiting { asked: Some(rows(cx, &request)), rows: iterate(std::iter::empty()) })
            }
        })
    }

    fn reach(&self, equal: &[usize]) -> Reach {
        if equal.iter().any(|column| self.view.columns[*column].sought.is_some()) {
            Reach::Matches
        } else {
            Reach::Everything
        }
    }

    fn narrow(&mut self, column: usize, value: &Expr) {
        self.pinned.push((&self.view.columns[column], value.clone()));
    }
}

struct Awaiting {
    asked: Option<LocalBoxFuture<'static, Result<ViewRows>>>,
    rows: Rows<'static>,
}

impl Cursor for Awaiting {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            if let Some(asked) = self.asked.take() {
                self.rows = iterate(asked.await?);
            }
            self.rows.next(cx).await
        })
    }
}
