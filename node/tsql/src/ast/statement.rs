//! Statements: the list of them all, and those for control flow, variables, transactions and cursors.

use super::{
    AlterDatabase, AlterTable, Assignment, BrokerDdl, Condition, Conversation, CreateDatabase, CreateIndex,
    CreateSchema, CreateTable, CreateType, DatabaseCopy, Delete, DropIndex, EnableTriggers, EndpointDdl, Execute, Expr,
    Impersonation, Insert, InsertBulk, Merge, Module, NameOrVariable, ObjectName, Query, SecurityDdl,
    SequenceDefinition, Span, TableDefinition, TypeName, Update,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    pub kind: StatementKind,
    /// Where it starts in the batch, from 1.
    pub line: u32,
    /// Without the closing semicolon.
    pub span: Span,
    /// The text of a definition, as its event shows it: with stars for its passwords.
    pub command: Option<Box<str>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum StatementKind {
    // Data.
    Select(Box<Query>),
    Insert(Box<Insert>),
    InsertBulk(Box<InsertBulk>),
    Update(Box<Update>),
    Delete(Box<Delete>),
    Merge(Box<Merge>),
    Truncate(ObjectName),
    CheckIdentity(Box<CheckIdentity>),

    // Service Broker.
    Conversation(Box<Conversation>),
    BrokerDdl(Box<BrokerDdl>),
    /// The CREATE of one of the broker's objects with IF NOT EXISTS, or its DROP with IF EXISTS.
    IfNeeded(Box<StatementKind>),

    // Variables and the session.
    Declare(Vec<Declaration>),
    DeclareTable {
        variable: String,
        definition: Box<TableDefinition>,
    },
    /// `SET @variable = value`
    Assign(Box<Assignment>),
    SetOption(Box<SetOption>),
    Use(String),
    /// With the number of a session.
    Kill(i32),
    /// With the id of a subscription to query notifications, or else ALL.
    KillSubscription(Option<i32>),
    Reconfigure,
    Impersonation(Box<Impersonation>),

    // Control flow. The parser checks that labels are unique and exist, and that BREAK and CONTINUE are in a loop.
    Block(Vec<Statement>),
    /// `IF`, each `ELSE IF`, and the last `ELSE`.
    If {
        branches: Vec<Branch>,
        otherwise: Option<Box<Statement>>,
    },
    While(Box<Branch>),
    Break,
    Continue,
    Label(String),
    Goto(String),
    Return(Option<Box<Expr>>),
    TryCatch {
        body: Vec<Statement>,
        handler: Vec<Statement>,
    },
    /// Without arguments it is inside a CATCH block.
    Throw(Option<Box<Throw>>),
    RaiseError(Box<RaiseError>),
    Print(Box<Expr>),
    WaitForDelay(Box<Expr>),
    WaitForTime(Box<Expr>),
    Execute(Box<Execute>),

    // Transactions.
    BeginTransaction(Option<NameOrVariable>),
    /// A name after COMMIT means nothing and is dropped.
    Commit,
    /// With the name of a transaction or savepoint.
    Rollback(Option<NameOrVariable>),
    SaveTransaction(NameOrVariable),

    Cursor(Box<CursorStatement>),

    // Definitions.
    CreateTable(Box<CreateTable>),
    AlterTable(Box<AlterTable>),
    CreateIndex(Box<CreateIndex>),
    DropIndex(DropIndex),
    CreateType(Box<CreateType>),
    DefineSequence(Box<SequenceDefinition>),
    DefineModule(std::sync::Arc<Module>),
    EnableTriggers(Box<EnableTriggers>),
    Drop {
        kind: ObjectKind,
        if_exists: bool,
        names: Vec<ObjectName>,
    },
    CreateSchema(Box<CreateSchema>),
    DropSchema {
        if_exists: bool,
        name: String,
    },
    CreateDatabase(Box<CreateDatabase>),
    AlterDatabase(Box<AlterDatabase>),
    CopyDatabase(Box<DatabaseCopy>),
    DropDatabase {
        if_exists: bool,
        names: Vec<String>,
    },
    SecurityDdl(Box<SecurityDdl>),
    EndpointDdl(Box<EndpointDdl>),
}

/// `DBCC CHECKIDENT`
#[derive(Debug, Clone, PartialEq)]
pub struct CheckIdentity {
    /// Its name, as text.
    pub table: Expr,
    pub reseeds: bool,
    pub value: Option<Expr>,
    /// `WITH NO_INFOMSGS`
    pub is_quiet: bool,
}

/// What a plain DROP can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
    Procedure,
    Function,
    Trigger,
    Type,
    Sequence,
}

/// A condition and the statement that it guards.
#[derive(Debug, Clone, PartialEq)]
pub struct Branch {
    /// The line of its `IF` or `WHILE`.
    pub line: u32,
    pub condition: Condition,
    pub body: Statement,
}

/// An item of DECLARE. A cursor variable has the type `cursor`, in lower case.
#[derive(Debug, Clone, PartialEq)]
pub struct Declaration {
    pub variable: String,
    pub data_type: TypeName,
    pub value: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum SetOption {
    /// `SET NOCOUNT, XACT_ABORT ON`. The names are in upper case, and are all options that SQL Server has.
    /// Those of `SET STATISTICS` arrive as `STATISTICS IO` and so on.
    Switches {
        names: Vec<String>,
        on: bool,
    },
    /// `LOCK_TIMEOUT`, `ROWCOUNT`, `TEXTSIZE`, `DATEFIRST`, `DATEFORMAT`, `LANGUAGE`, `DEADLOCK_PRIORITY`,
    /// `CONTEXT_INFO` or `QUERY_GOVERNOR_COST_LIMIT`, in upper case. A bare word as the value arrives as an `N` string.
    Value {
        name: String,
        value: Expr,
    },
    IsolationLevel(IsolationLevel),
    IdentityInsert {
        table: ObjectName,
        on: bool,
    },
}

/// In the order of their numbers in the system views.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IsolationLevel {
    ReadUncommitted,
    ReadCommitted,
    RepeatableRead,
    Serializable,
    Snapshot,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Throw {
    pub number: Expr,
    pub message: Expr,
    pub state: Expr,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RaiseError {
    /// A format string or a message number.
    pub message: Expr,
    pub severity: Expr,
    pub state: Expr,
    pub arguments: Vec<Expr>,
    pub log: bool,
    pub no_wait: bool,
    pub set_error: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum CursorStatement {
    /// `DECLARE name CURSOR ...`, or `SET @variable = CURSOR ...`.
    Declare {
        cursor: NameOrVariable,
        definition: CursorDefinition,
    },
    Open(CursorName),
    Fetch {
        cursor: CursorName,
        direction: FetchDirection,
        into: Vec<String>,
    },
    Close(CursorName),
    Deallocate(CursorName),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CursorName {
    pub name: NameOrVariable,
    /// `GLOBAL name`
    pub global: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CursorDefinition {
    /// `FOR READ ONLY` and `FOR UPDATE` after the query are among them.
    pub options: Vec<CursorOption>,
    pub query: Box<Query>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CursorOption {
    Local,
    Global,
    ForwardOnly,
    Scroll,
    /// `STATIC` or `INSENSITIVE`
    Static,
    Keyset,
    Dynamic,
    FastForward,
    ReadOnly,
    ScrollLocks,
    Optimistic,
    TypeWarning,
    ForUpdate,
}

#[derive(Debug, Clone, PartialEq)]
pub enum FetchDirection {
    Next,
    Prior,
    First,
    Last,
    Absolute(Expr),
    Relative(Expr),
}
