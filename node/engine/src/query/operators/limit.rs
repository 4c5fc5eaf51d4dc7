//! TOP, and OFFSET with FETCH.

use std::collections::VecDeque;

use duologue_governor::Bulk;
use duologue_tsql::ast;
use duologue_values::{ErrorKind, Result, SqlType};

use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::key::{Key, RowKey};
use crate::query::plan::LogicalPlan;
use crate::query::{Cursor, Next, Relation, Row, Rows};

/// Which of a query's rows are given.
pub(crate) struct Limit {
    extent: Extent,
    with_ties: bool,
}

enum Extent {
    /// A `bigint`.
    Count(Expr),
    /// A `float`.
    Percent(Expr),
    /// Each a `bigint`.
    Page { skip: Expr, fetch: Option<Expr> },
}

impl Binder<'_> {
    pub(crate) fn limit(&mut self, top: Option<&ast::Top>, query: &Clauses<'_>) -> Result<Option<Limit>> {
        let extent = match (top, query.offset) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => return Err(ErrorKind::TopWithOffset.with("A query cannot have both TOP and OFFSET.")),
            (Some(top), None) if top.with_ties && query.order_by.is_empty() => {
                return Err(ErrorKind::TiesWithoutOrder.with("TOP ... WITH TIES needs an ORDER BY."));
            }
            (Some(top), None) if top.percent => Extent::Percent(self.expr_as(&top.count, SqlType::Float)?),
            (Some(top), None) => Extent::Count(self.row_limit(&top.count)?),
            (None, Some(ast::Offset { skip, fetch })) => Extent::Page {
                skip: self.whole_number(skip, "OFFSET", ErrorKind::OffsetNotInteger)?,
                fetch: fetch
                    .as_ref()
                    .map(|fetch| self.whole_number(fetch, "FETCH", ErrorKind::TopNotInteger))
                    .transpose()?,
            },
        };
        Ok(Some(Limit { extent, with_ties: top.is_some_and(|top| top.with_ties) }))
    }

    /// Binds the count of a TOP clause.
    pub fn row_limit(&mut self, count: &ast::Expr) -> Result<Expr> {
        self.whole_number(count, "TOP", ErrorKind::TopNotInteger)
    }

    fn whole_number(&mut self, count: &ast::Expr, clause: &str, refusal: ErrorKind) -> Result<Expr> {
        let count = self.standalone(count)?;
        let whole = matches!(count.shape.ty, SqlType::Null | SqlType::Decimal { scale: 0, .. });
        if !(whole || count.shape.ty.is_integer()) {
            return Err(refusal.with(format!("{clause} needs an integer, not a {}.", count.shape.ty)));
        }
        self.convert(count, SqlType::BigInt)
    }
}

/// What follows the body of a query.
#[derive(Default)]
pub(crate) struct Clauses<'q> {
    pub order_by: &'q [ast::OrderItem],
    pub offset: Option<&'q ast::Offset>,
}

pub(crate) fn sort_and_limit(input: LogicalPlan, keys: Vec<Key>, limit: Option<Limit>) -> LogicalPlan {
    let Some(Limit { extent, with_ties }) = limit else { return input.sort(keys, Vec::new()) };
    let mut bound = match &extent {
        Extent::Count(count) if !with_ties => vec![count.clone()],
        Extent::Page { skip, fetch: Some(fetch) } => vec![skip.clone(), fetch.clone()],
        _ => Vec::new(),
    };
    if !bound.iter().all(Expr::is_fixed) {
        bound.clear();
    }
    let (width, ties) = (input.width, with_ties.then(|| keys.clone()));
    input.sort(keys, bound).under(width, Vec::new(), |input| Top { input, extent, ties })
}

struct Top {
    input: Box<dyn Relation>,
    extent: Extent,
    /// For WITH TIES, the keys of the order.
    ties: Option<Vec<Key>>,
}

impl Relation for Top {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        let input = Some(self.input.open(cx)?);
        Ok(Box::new(Limiting { plan: self, input, counted: Bulk::default(), left: None, last_key: None }))
    }
}

struct Limiting<'p> {
    plan: &'p Top,
    /// `None` once it has ended.
    input: Option<Rows<'p>>,
    /// For PERCENT, which must count the rows first.
    counted: Bulk<VecDeque<Row>>,
    left: Option<u64>,
    last_key: Option<RowKey>,
}

impl Limiting<'_> {
    async fn read(&mut self, cx: &mut Context<'_>) -> Result<Option<Row>> {
        let Some(input) = &mut self.input else {
            cx.pause().await?;
            return Ok(self.counted.pop_front());
        };
        let row = input.next(cx).await?;
        if row.is_none() {
            self.input = None;
        }
        Ok(row)
    }

    /// Passes over the rows before the first to give, and says how many to give.
    async fn begin(&mut self, cx: &mut Context<'_>) -> Result<u64> {
        match &self.plan.extent {
            Extent::Count(count) => cx.row_limit(count).await,
            Extent::Percent(percent) => {
                let percent = cx.percentage(percent).await?;
                while let Some(input) = &mut self.input
                    && let Some(row) = input.next(cx).await?
                {
                    self.counted.push_back(row);
                }
                self.input = None;
                Ok((self.counted.len() as f64 * percent / 100.0).ceil() as u64)
            }
            Extent::Page { skip, fetch } => {
                let bad = || ErrorKind::BadOffset.with("OFFSET needs a number that is neither NULL nor negative.");
                let mut skip = cx.count(skip).await?.ok_or_else(bad)?;
                let fetch = match fetch {
                    Some(fetch) => cx.count(fetch).await?.filter(|fetch| *fetch > 0),
                    None => Some(u64::MAX),
                };
                let fetch = fetch.ok_or_else(|| ErrorKind::BadFetchCount.with("FETCH needs a number above zero."))?;
                while skip > 0 && self.read(cx).await?.is_some() {
                    skip -= 1;
                }
                Ok(fetch)
            }
        }
    }
}

impl Cursor for Limiting<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            let left = match self.left {
                Some(left) => left,
                None => self.begin(cx).await?,
            };
            self.left = Some(left.saturating_sub(1));
            if left == 0 && self.last_key.is_none() {
                return Ok(None);
            }
            let Some(row) = self.read(cx).await? else { return Ok(None) };
            if let Some(keys) = self.plan.ties.as_ref().filter(|_| left <= 1) {
                let key = cx.key(keys, &row).await?;
                if *self.last_key.get_or_insert_with(|| key.clone()) != key {
                    return Ok(None);
                }
            }
            Ok(Some(row))
        })
    }
}

impl Context<'_> {
    async fn count(&mut self, count: &Expr) -> Result<Option<u64>> {
        Ok(self.eval(count, &[]).await?.as_int().and_then(|count| u64::try_from(count).ok()))
    }

    /// The value of a TOP clause that [`Binder::row_limit`] has bound.
    pub async fn row_limit(&mut self, count: &Expr) -> Result<u64> {
        let count = self.count(count).await?;
        count.ok_or_else(|| ErrorKind::BadTopValue.with("TOP needs a number that is neither NULL nor negative."))
    }

    async fn percentage(&mut self, percent: &Expr) -> Result<f64> {
        let percent = self.eval(percent, &[]).await?.as_float();
        let percent = percent.ok_or_else(|| ErrorKind::BadTopValue.with("TOP needs a percentage that is not NULL."))?;
        if !(0.0..=100.0).contains(&percent) {
            return Err(ErrorKind::BadPercentage.with("TOP needs a percentage from 0 to 100."));
        }
        Ok(percent)
    }
}
