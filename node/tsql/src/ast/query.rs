//! Queries. `OPTION (...)` only steers SQL Server's optimiser, so all of it but `MAXRECURSION` is read and dropped.

use super::{BinaryOp, ColumnName, Condition, Expr, ObjectName, TypeName};

#[derive(Debug, Clone, PartialEq)]
pub struct Query {
    pub with: With,
    pub body: QueryBody,
    pub order_by: Vec<OrderItem>,
    pub offset: Option<Offset>,
    pub for_xml: Option<ForXml>,
    pub for_json: Option<Box<ForJson>>,
    pub for_browse: bool,
}

impl Query {
    /// What follows INTO.
    pub fn new_table(&self) -> Option<&ObjectName> {
        let mut body = &self.body;
        loop {
            match body {
                QueryBody::Select(select) => return select.into.as_ref(),
                QueryBody::Chain { first, .. } => body = first,
                QueryBody::Nested(query) => body = &query.body,
            }
        }
    }

    /// Whether FOR XML or FOR JSON makes one value of its rows.
    pub fn is_serialised(&self) -> bool {
        self.for_xml.is_some() || self.for_json.is_some()
    }
}

/// The `WITH` before a statement; empty if there is none.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct With {
    pub namespaces: Vec<XmlNamespace>,
    pub tables: Vec<CommonTable>,
    /// The statement's `OPTION (MAXRECURSION n)`.
    pub max_recursion: Option<u16>,
}

/// An item of `WITH XMLNAMESPACES`; the `DEFAULT` one has no prefix.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct XmlNamespace {
    pub prefix: Option<String>,
    pub uri: String,
}

/// A common table expression.
#[derive(Debug, Clone, PartialEq)]
pub struct CommonTable {
    pub name: String,
    pub columns: Vec<String>,
    pub query: Query,
}

#[derive(Debug, Clone, PartialEq)]
pub enum QueryBody {
    Select(Box<Select>),
    /// Set operations of one precedence, applied from left to right. `rest` is not empty.
    Chain {
        first: Box<QueryBody>,
        rest: Vec<(SetOp, QueryBody)>,
    },
    /// An operand in parentheses that has an ORDER BY, FOR XML or FOR JSON of its own.
    Nested(Box<Query>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SetOp {
    Union,
    UnionAll,
    Except,
    Intersect,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Select {
    pub distinct: bool,
    pub top: Option<Top>,
    /// Either all of them are assignments or none is. Only a statement's own SELECT can assign.
    pub items: Vec<SelectItem>,
    /// `INTO table`. Only the first SELECT of a statement can have it.
    pub into: Option<ObjectName>,
    /// The items between commas.
    pub from: Vec<TableSource>,
    pub filter: Option<Condition>,
    pub group_by: Vec<Expr>,
    pub having: Option<Condition>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Top {
    pub count: Expr,
    pub percent: bool,
    pub with_ties: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum SelectItem {
    /// `*` or `table.*`
    Wildcard(Option<ObjectName>),
    /// `value [[AS] alias]` or `alias = value`
    Value {
        value: Expr,
        alias: Option<String>,
    },
    Assign(Assignment),
}

/// `@variable = value`, or with `op`, `@variable += value` and its kin.
#[derive(Debug, Clone, PartialEq)]
pub struct Assignment {
    pub variable: String,
    pub op: Option<BinaryOp>,
    pub value: Expr,
}

#[derive(Debug, Clone, PartialEq)]
pub struct OrderItem {
    pub value: Expr,
    pub descending: bool,
}

/// `OFFSET skip ROWS [FETCH NEXT fetch ROWS ONLY]`
#[derive(Debug, Clone, PartialEq)]
pub struct Offset {
    pub skip: Expr,
    pub fetch: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ForXml {
    pub mode: ForXmlMode,
    /// The name in `PATH('name')` or `RAW('name')`, which may be empty.
    pub row_name: Option<String>,
    /// The name of the root element; a bare `ROOT` gives `root`.
    pub root: Option<String>,
    /// `TYPE`
    pub typed: bool,
    /// `ELEMENTS`
    pub elements: bool,
    /// `ELEMENTS XSINIL`
    pub xsi_nil: bool,
    /// `BINARY BASE64`
    pub binary_base64: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ForXmlMode {
    Path,
    Raw,
    Auto,
}

/// `FOR JSON {PATH | AUTO}`
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ForJson {
    pub is_auto: bool,
    /// The key that holds the array; a bare `ROOT` gives `root`.
    pub root: Option<String>,
    pub include_null_values: bool,
    pub without_array_wrapper: bool,
}

/// `name type [COLLATE collation] ['path'] [AS JSON]`
#[derive(Debug, Clone, PartialEq)]
pub struct JsonColumn {
    pub name: String,
    pub data_type: TypeName,
    pub collation: Option<String>,
    pub path: Option<String>,
    pub as_json: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TableSource {
    /// A table, view, queue, common table expression or table variable.
    Table {
        name: TableName,
        alias: Option<String>,
        hints: Vec<TableHint>,
    },
    /// A table-valued function, such as `STRING_SPLIT`.
    Function {
        name: ObjectName,
        arguments: Vec<Expr>,
        alias: Option<TableAlias>,
    },
    Derived {
        query: Box<Query>,
        alias: TableAlias,
    },
    /// `(VALUES (...), ...) alias (columns)`
    Values {
        rows: Vec<Vec<Expr>>,
        alias: TableAlias,
    },
    /// `target.nodes('xquery') alias (column)`
    XmlNodes {
        target: Box<Expr>,
        xquery: String,
        alias: TableAlias,
    },
    /// `OPENJSON (arguments) [WITH (columns)]`
    OpenJson {
        arguments: Vec<Expr>,
        columns: Vec<JsonColumn>,
        alias: Option<TableAlias>,
    },
    OpenXml {
        call: Box<OpenXml>,
        alias: Option<TableAlias>,
    },
    Pivot {
        source: Box<TableSource>,
        pivot: Box<Pivot>,
        alias: TableAlias,
    },
    /// Joins, applied from left to right. `joins` is not empty.
    Joined {
        first: Box<TableSource>,
        joins: Vec<Join>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TableName {
    Object(ObjectName),
    Variable(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableAlias {
    pub name: String,
    pub columns: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub source: TableSource,
    /// Present for inner and outer joins, and only for them.
    pub on: Option<Condition>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Cross,
    CrossApply,
    OuterApply,
}

/// A hint about locking. Hints about the plan, such as `INDEX` and `FORCESEEK`, are read and dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableHint {
    /// `NOLOCK` or `READUNCOMMITTED`
    NoLock,
    ReadCommitted,
    ReadCommittedLock,
    RepeatableRead,
    /// `HOLDLOCK` or `SERIALIZABLE`
    HoldLock,
    Snapshot,
    ReadPast,
    NoWait,
    UpdLock,
    XLock,
    RowLock,
    PagLock,
    TabLock,
    TabLockX,
}

/// `OPENXML (handle, row_pattern [, flags]) WITH ...`
#[derive(Clone, Debug, PartialEq)]
pub struct OpenXml {
    /// Two or three.
    pub arguments: Vec<Expr>,
    pub columns: OpenXmlColumns,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OpenXmlColumns {
    /// Each with its type and its pattern.
    Listed(Vec<(String, TypeName, Option<String>)>),
    OfTable(ObjectName),
}

/// `PIVOT (aggregate (value) FOR key IN (names))`
#[derive(Clone, Debug, PartialEq)]
pub struct Pivot {
    pub aggregate: String,
    pub value: ColumnName,
    pub key: ColumnName,
    pub names: Vec<String>,
}
