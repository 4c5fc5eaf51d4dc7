//! An expression with what the binder knows of its value, and the rules that fit types to one another.

use duologue_tsql::ast;
use duologue_values::{BinaryOp, Collation, ErrorKind, Result, SqlType, Value, check_implicit, common_type, literal};

use super::{Convert, Expr};
use crate::output::Provenance;

#[derive(Clone, PartialEq)]
pub(crate) struct Typed {
    pub expr: Expr,
    pub shape: Shape,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Shape {
    pub ty: SqlType,
    pub nullable: bool,
    pub collating: Collating,
    /// The column of `nodes()`, whose values are [`Value::Node`].
    pub is_node: bool,
    /// Text that is known to be JSON, which FOR JSON and JSON_MODIFY do not quote.
    pub is_json: bool,
    pub provenance: Provenance,
    /// The slot of the parameter that it is, while the type of that is being deduced.
    pub undeclared: Option<u16>,
}

/// A string's collation, by where it came from. Where two meet, the later variant wins.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Collating {
    Default,
    Column(Collation),
    /// From COLLATE.
    Explicit(Collation),
}

impl Collating {
    pub const fn of_column(collation: Collation) -> Self {
        if matches!(collation, Collation::Default) { Self::Default } else { Self::Column(collation) }
    }

    pub fn collation(self) -> Collation {
        match self {
            Self::Default => Collation::Default,
            Self::Column(collation) | Self::Explicit(collation) => collation,
        }
    }

    /// Two that have equal claims cannot be compared.
    pub fn for_comparison(self, other: Self) -> Result<Self> {
        match (self, other) {
            (Self::Column(one), Self::Column(other)) | (Self::Explicit(one), Self::Explicit(other)) if one != other => {
                let message = format!(
                    "The collations {} and {} meet in a comparison. Choose one with COLLATE.",
                    one.name(),
                    other.name()
                );
                Err(ErrorKind::CollationConflict.with(message))
            }
            _ => Ok(self.meet(other)),
        }
    }

    pub fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Default, _) | (Self::Column(_), Self::Explicit(_)) => other,
            _ => self,
        }
    }
}

impl Shape {
    /// Nullable, and of the default collation.
    pub const fn new(ty: SqlType) -> Self {
        Self {
            ty,
            nullable: true,
            collating: Collating::Default,
            is_node: false,
            is_json: false,
            provenance: Provenance::Computed,
            undeclared: None,
        }
    }

    /// A column of this shape, at `place` in the row.
    pub fn at(self, place: usize) -> Typed {
        Typed { expr: Expr::Column(place), shape: self }
    }

    /// The shape of a result of type `ty` that is computed from operands of the given shapes.
    pub fn computed(ty: SqlType, operands: impl IntoIterator<Item = Self>) -> Self {
        let collating = operands.into_iter().fold(Collating::Default, |sum, shape| sum.meet(shape.collating));
        Self { collating: if ty.is_text() { collating } else { Collating::Default }, ..Self::new(ty) }
    }
}

impl Typed {
    pub(super) fn constant((value, ty): (Value, SqlType)) -> Self {
        Self { shape: Shape { nullable: value.is_null(), ..Shape::new(ty) }, expr: Expr::Constant(value) }
    }

    /// Converts as an assignment to a variable does.
    pub fn implicitly(self, to: SqlType) -> Result<Expr> {
        check_implicit(self.shape.ty, to)?;
        Ok(self.converted(to))
    }

    /// Converts as CAST does. The caller has checked that the types allow it.
    pub fn converted(self, to: SqlType) -> Expr {
        let from = self.shape.ty;
        if from == to || from == SqlType::Null {
            return self.expr;
        }
        Expr::Convert(Box::new(Convert { operand: self.expr, from, to, style: None, null_on_failure: false }))
    }

    pub fn apply(self, op: ast::BinaryOp, right: Self) -> Result<Self> {
        let op = match op {
            ast::BinaryOp::Add => BinaryOp::Add,
            ast::BinaryOp::Subtract => BinaryOp::Subtract,
            ast::BinaryOp::Multiply => BinaryOp::Multiply,
            ast::BinaryOp::Divide => BinaryOp::Divide,
            ast::BinaryOp::Modulo => BinaryOp::Modulo,
            ast::BinaryOp::BitAnd => BinaryOp::BitAnd,
            ast::BinaryOp::BitOr => BinaryOp::BitOr,
            ast::BinaryOp::BitXor => BinaryOp::BitXor,
        };
        let left = self.meeting(right.shape.ty);
        let right = right.meeting(left.shape.ty);
        let operation = op.bind(left.shape.ty, right.shape.ty)?;
        let (first, mut rest) = match left.expr {
            Expr::Chain(first, rest) => (first, rest),
            other => (Box::new(other), Vec::new()),
        };
        rest.push((operation, right.expr));
        let shape = Shape::computed(operation.result_type(), [left.shape, right.shape]);
        Ok(Self { expr: Expr::Chain(first, rest), shape })
    }

    /// An integer literal that meets a decimal is a decimal of just its own digits.
    fn meeting(self, other: SqlType) -> Self {
        match (&self.expr, other) {
            (Expr::Constant(Value::Int(number)), SqlType::Decimal { .. }) => {
                Self::constant(literal::integer_as_decimal(*number))
            }
            _ => self,
        }
    }
}

/// Converts the alternatives of a CASE, or the values in a column of VALUES, to the type in which they meet.
pub(crate) fn unify(alternatives: Vec<Typed>) -> Result<(Vec<Expr>, Shape)> {
    let shapes = alternatives.iter().map(|alternative| alternative.shape);
    let ty = shapes.clone().try_fold(SqlType::Null, |ty, shape| common_type(ty, shape.ty))?;
    let undeclared = shapes.clone().find_map(|shape| shape.undeclared).filter(|_| ty == SqlType::Null);
    let shape =
        Shape { nullable: shapes.clone().any(|shape| shape.nullable), undeclared, ..Shape::computed(ty, shapes) };
    Ok((alternatives.into_iter().map(|alternative| alternative.converted(ty)).collect(), shape))
}
