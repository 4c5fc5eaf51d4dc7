//! Window functions. Each window sorts the rows, and then works on one partition at a time.

use std::collections::VecDeque;
use std::ops::Range;

use duologue_governor::Bulk;
use duologue_tsql::ast::{self, Call, Literal};
use duologue_values::{Accumulator, Aggregate, ErrorKind, Result, SqlError, SqlType, Value};

use super::aggregate::aggregated;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::call::check_arity;
use crate::query::expr::key::{Key, RowKey};
use crate::query::expr::typed::{Shape, Typed};
use crate::query::expr::walk::Walk;
use crate::query::plan::LogicalPlan;
use crate::query::{Cursor, Next, Relation, Row, Rows};

/// An OVER clause, and the calls that have it, each with the column for its result.
pub(crate) struct Window {
    partition: Vec<Key>,
    order: Vec<Key>,
    calls: Vec<(usize, Function)>,
}

enum Function {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumulativeShare,
    Tile(Expr),
    /// LAG, or if `ahead`, LEAD.
    Neighbour {
        value: Expr,
        distance: Expr,
        default: Expr,
        ahead: bool,
    },
    FirstValue(Expr),
    LastValue(Expr),
    Aggregate(Expr, Accumulator),
}

/// The functions that mean nothing without OVER.
pub(crate) fn needs_window(name: &str) -> bool {
    [
        "ROW_NUMBER",
        "RANK",
        "DENSE_RANK",
        "PERCENT_RANK",
        "CUME_DIST",
        "NTILE",
        "LAG",
        "LEAD",
        "FIRST_VALUE",
        "LAST_VALUE",
    ]
    .contains(&name)
}

impl Binder<'_> {
    /// `name` is in upper case.
    pub fn window_call(&mut self, name: &str, call: &Call) -> Result<Typed> {
        let Some(over) = &call.over else {
            return Err(ErrorKind::WindowNeedsOver.with(format!("{name} needs an OVER clause.")));
        };
        let mut windows =
            self.scope().grouping.as_mut().and_then(|grouping| grouping.windows.take()).ok_or_else(|| {
                ErrorKind::MisplacedWindow
                    .with(format!("{name} ... OVER is allowed only in a select list and ORDER BY."))
            })?;
        let (function, shape, partition, order) = self.window_parts(name, call, over).map_err(nested_window)?;
        let width = self.scope().fields.len();
        let grouping = self.scope().grouping.get_or_insert_default();
        let place = width + grouping.add_result();
        match windows.iter_mut().find(|known| known.partition == partition && known.order == order) {
            Some(known) => known.calls.push((place, function)),
            None => windows.push(Window { partition, order, calls: vec![(place, function)] }),
        }
        grouping.windows = Some(windows);
        Ok(shape.at(place))
    }

    fn window_parts(
        &mut self,
        name: &str,
        call: &Call,
        over: &ast::Window,
    ) -> Result<(Function, Shape, Vec<Key>, Vec<Key>)> {
        if call.distinct {
            return Err(ErrorKind::DistinctWithOver.with("DISTINCT cannot be used with OVER."));
        }
        if needs_window(name) && over.order_by.is_empty() {
            return Err(ErrorKind::WindowNeedsOrder.with(format!("{name} needs an ORDER BY in its OVER clause.")));
        }
        let (function, shape) = self.window_function(name, call)?;
        let partition = over.partition_by.iter().map(|key| Key::new(self.expr(key)?, false)).collect::<Result<_>>()?;
        let mut order = self.inner_order(&over.order_by)?;
        // Scripts write `ORDER BY (SELECT NULL)` to ask for no sort.
        order.retain_mut(|key| {
            let reads = key.value.reads();
            reads.volatile || !reads.columns.is_empty()
        });
        Ok((function, shape, partition, order))
    }

    /// Binds the ORDER BY of OVER or WITHIN GROUP.
    pub(crate) fn inner_order(&mut self, order: &[ast::OrderItem]) -> Result<Vec<Key>> {
        let keys = order.iter().map(|item| match item.value {
            ast::Expr::Literal(Literal::Int(_)) => {
                Err(ErrorKind::WindowOrderByPosition.with("The ORDER BY of a function cannot sort by a position."))
            }
            ast::Expr::Literal(_) => {
                Err(ErrorKind::WindowOrderByConstant.with("The ORDER BY of a function cannot sort by a constant."))
            }
            _ => Key::new(self.expr_or_node(&item.value)?, item.descending),
        });
        keys.collect()
    }

    fn window_function(&mut self, name: &str, call: &Call) -> Result<(Function, Shape)> {
        let arguments = call.arguments.as_slice();
        if call.star && needs_window(name) {
            return Err(ErrorKind::Syntax.with(format!("{name} takes no *.")));
        }
        let plain = |function, ty| check_arity(name, arguments, 0..=0).map(|()| (function, Shape::new(ty)));
        match name {
            "ROW_NUMBER" => plain(Function::RowNumber, SqlType::BigInt),
            "RANK" => plain(Function::Rank, SqlType::BigInt),
            "DENSE_RANK" => plain(Function::DenseRank, SqlType::BigInt),
            "PERCENT_RANK" => plain(Function::PercentRank, SqlType::Float),
            "CUME_DIST" => plain(Function::CumulativeShare, SqlType::Float),
            "NTILE" => {
                check_arity(name, arguments, 1..=1)?;
                let tiles = self.standalone(&arguments[0])?;
                if !tiles.shape.ty.is_integer() {
                    return Err(bad_tiles());
                }
                Ok((Function::Tile(tiles.expr), Shape::new(SqlType::BigInt)))
            }
            "LAG" | "LEAD" => self.neighbour(name, arguments),
            "FIRST_VALUE" | "LAST_VALUE" => {
                check_arity(name, arguments, 1..=1)?;
                let Typed { expr, shape } = self.expr(&arguments[0])?;
                Ok((if name == "FIRST_VALUE" { Function::FirstValue(expr) } else { Function::LastValue(expr) }, shape))
            }
            "PERCENTILE_CONT" | "PERCENTILE_DISC" => Err(SqlError::unsupported(name)),
            _ => {
                let function = Aggregate::lookup(name).filter(|function| *function != Aggregate::StringAgg);
                let function = function.filter(|_| call.within_group.is_empty());
                let function = function
                    .ok_or_else(|| ErrorKind::NotAWindowFunction.with(format!("{name} cannot be used with OVER.")))?;
                let Typed { expr, shape } = self.expr(aggregated(function, call)?)?;
                let empty = function.bind(shape.ty, shape.collating.collation())?;
                let shape = Shape::computed(empty.result_type(), [shape]);
                Ok((Function::Aggregate(expr, empty), shape))
            }
        }
    }

    fn neighbour(&mut self, name: &str, arguments: &[ast::Expr]) -> Result<(Function, Shape)> {
        check_arity(name, arguments, 1..=3)?;
        let Typed { expr: value, shape } = self.expr(&arguments[0])?;
        let mut optional = |place: usize, absent, ty| {
            self.expr(arguments.get(place).unwrap_or(&ast::Expr::Literal(absent)))?.implicitly(ty)
        };
        let (distance, default) =
            (optional(1, Literal::Int(1), SqlType::BigInt)?, optional(2, Literal::Null, shape.ty)?);
        Ok((Function::Neighbour { value, distance, default, ahead: name == "LEAD" }, Shape { nullable: true, ..shape }))
    }
}

pub(crate) fn nested_window(error: SqlError) -> SqlError {
    if !error.is(ErrorKind::MisplacedWindow) {
        return error;
    }
    ErrorKind::NestedWindow.with("A window function cannot be inside an aggregate or another window function.")
}

fn bad_tiles() -> SqlError {
    ErrorKind::BadTileCount.with("NTILE needs an integer above zero.")
}

impl Window {
    /// Fills in its results, in rows that it widens to `width`.
    pub fn over(self, input: LogicalPlan, width: usize) -> LogicalPlan {
        let sorted = input.sort([self.partition.as_slice(), &self.order].concat(), Vec::new());
        sorted.under(width, self.partition.clone(), move |input| Windowed { input, window: self, width })
    }
}

struct Windowed {
    input: Box<dyn Relation>,
    window: Window,
    width: usize,
}

impl Relation for Windowed {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        let input = self.input.open(cx)?;
        let ranks =
            |function: &Function| matches!(function, Function::RowNumber | Function::Rank | Function::DenseRank);
        if self.window.calls.iter().all(|(_, function)| ranks(function)) {
            return Ok(Box::new(Ranking { plan: self, input, last: None }));
        }
        Ok(Box::new(Windowing { plan: self, input: Some(input), ahead: None, rows: Bulk::default() }))
    }
}

/// A rank depends only on the rows before, so none is buffered, and a TOP above reads no more than it gives.
struct Ranking<'p> {
    plan: &'p Windowed,
    input: Rows<'p>,
    last: Option<Ranked>,
}

struct Ranked {
    partition: RowKey,
    order: RowKey,
    number: i64,
    rank: i64,
    dense_rank: i64,
}

impl Cursor for Ranking<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            let Some(mut row) = self.input.next(cx).await? else { return Ok(None) };
            let Windowed { window, width, .. } = self.plan;
            row.resize(*width, Value::Null);
            let (partition, order) = (cx.key(&window.partition, &row).await?, cx.key(&window.order, &row).await?);
            let (number, rank, dense_rank) = match self.last.as_ref().filter(|last| last.partition == partition) {
                Some(last) if last.order == order => (last.number + 1, last.rank, last.dense_rank),
                Some(last) => (last.number + 1, last.number + 1, last.dense_rank + 1),
                None => (1, 1, 1),
            };
            for (column, function) in &window.calls {
                row[*column] = Value::Int(match function {
                    Function::Rank => rank,
                    Function::DenseRank => dense_rank,
                    _ => number,
                });
            }
            self.last = Some(Ranked { partition, order, number, rank, dense_rank });
            Ok(Some(row))
        })
    }
}

struct Windowing<'p> {
    plan: &'p Windowed,
    /// `None` once it has ended.
    input: Option<Rows<'p>>,
    /// The first row of the next partition, and its key.
    ahead: Option<(RowKey, Row)>,
    rows: Bulk<VecDeque<Row>>,
}

impl Windowing<'_> {
    async fn read(&mut self, cx: &mut Context<'_>) -> Result<Option<(RowKey, Row)>> {
        let Some(input) = self.input.as_mut().filter(|_| self.ahead.is_none()) else { return Ok(self.ahead.take()) };
        let Some(mut row) = input.next(cx).await? else {
            self.input = None;
            return Ok(None);
        };
        row.resize(self.plan.width, Value::Null);
        Ok(Some((cx.key(&self.plan.window.partition, &row).await?, row)))
    }

    async fn next_partition(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Window { order, calls, .. } = &self.plan.window;
        // The runs of rows that the order does not tell apart.
        let mut peers: Vec<Range<usize>> = Vec::new();
        let (mut partition, mut last_key) = (None, RowKey::default());
        while let Some((key, row)) = self.read(cx).await? {
            if *partition.get_or_insert_with(|| key.clone()) != key {
                self.ahead = Some((key, row));
                break;
            }
            let key = cx.key(order, &row).await?;
            match peers.last_mut() {
                Some(run) if key == last_key => run.end += 1,
                _ => peers.push(self.rows.len()..self.rows.len() + 1),
            }
            last_key = key;
            self.rows.push_back(row);
        }
        for (column, function) in calls {
            function.fill(*column, self.rows.make_contiguous(), &peers, cx).await?;
        }
        Ok(())
    }
}

impl Function {
    /// A row's frame is its partition up to the last of its peers.
    async fn fill(&self, column: usize, rows: &mut [Row], peers: &[Range<usize>], cx: &mut Context<'_>) -> Result<()> {
        let number = |count: usize| Value::Int(count as i64);
        let mut running = if let Self::Aggregate(_, empty) = self { Some(empty.clone()) } else { None };
        for (runs_before, run) in peers.iter().enumerate() {
            if let (Self::Aggregate(argument, _), Some(running)) = (self, &mut running) {
                for row in &rows[run.clone()] {
                    cx.pause().await?;
                    running.add(&cx.eval(argument, row).await?)?;
                }
            }
            for place in run.clone() {
                cx.pause().await?;
                let value = match self {
                    Self::RowNumber => number(place + 1),
                    Self::Rank => number(run.start + 1),
                    Self::DenseRank => number(runs_before + 1),
                    Self::PercentRank => Value::Float(run.start as f64 / (rows.len() - 1).max(1) as f64),
                    Self::CumulativeShare => Value::Float(run.end as f64 / rows.len() as f64),
                    Self::Tile(tiles) => {
                        let tiles = cx.eval(tiles, &[]).await?.as_int().and_then(|tiles| usize::try_from(tiles).ok());
                        number(tile(place, rows.len(), tiles.filter(|tiles| *tiles > 0).ok_or_else(bad_tiles)?) + 1)
                    }
                    Self::Neighbour { value, distance, default, ahead } => {
                        match cx.eval(distance, &rows[place]).await?.as_int().map(usize::try_from) {
                            None => Value::Null,
                            Some(Err(_)) => {
                                return Err(
                                    ErrorKind::NegativeLag.with("The offset of LAG or LEAD cannot be negative.")
                                );
                            }
                            Some(Ok(distance)) => {
                                let other =
                                    if *ahead { place.checked_add(distance) } else { place.checked_sub(distance) };
                                match other.and_then(|other| rows.get(other)) {
                                    Some(other) => cx.eval(value, other).await?,
                                    None => cx.eval(default, &rows[place]).await?,
                                }
                            }
                        }
                    }
                    Self::FirstValue(value) => cx.eval(value, &rows[0]).await?,
                    Self::LastValue(value) => cx.eval(value, &rows[run.end - 1]).await?,
                    Self::Aggregate(..) => running.as_ref().map_or(Ok(Value::Null), Accumulator::finish)?,
                };
                rows[place][column] = value;
            }
        }
        Ok(())
    }
}

/// The tile, counted from 0, of one of `rows` rows. Those that have a row more than the others come first.
fn tile(place: usize, rows: usize, tiles: usize) -> usize {
    let (size, larger) = (rows / tiles, rows % tiles);
    let in_larger = larger * (size + 1);
    if place < in_larger { place / (size + 1) } else { larger + (place - in_larger) / size }
}

impl Cursor for Windowing<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            if self.rows.is_empty() {
                Box::pin(self.next_partition(cx)).await?;
            }
            cx.pause().await?;
            Ok(self.rows.pop_front())
        })
    }
}
