//! Flattens a syntax tree into a program.

use duologue_tsql::ast::{self, Assignment, Branch, Declaration, Statement, StatementKind};
use duologue_values::{ErrorKind, Result, SqlError, TypeContext};

use super::{Action, Instruction, Parameter, Program, Step, syntax, usage};
use crate::expr::resolve_type;
use crate::table::Table;

const MAX_BATCH_BYTES: usize = 64 << 20;

impl Program {
    /// Compiles a batch. `declarations` lists its parameters, as `sp_executesql` takes them.
    pub fn compile(text: &str, declarations: &str) -> Result<Self> {
        if text.len() + declarations.len() > MAX_BATCH_BYTES {
            let message = format!("A batch cannot be larger than {} MiB.", MAX_BATCH_BYTES >> 20);
            return Err(ErrorKind::ValueTooLarge.with(message));
        }
        let mut compiler = Compiler::default();
        if !declarations.trim().is_empty() {
            for parameter in duologue_tsql::parse_parameters(declarations).map_err(syntax::error)? {
                compiler.parameter(parameter).map_err(|error| error.at_line(1))?;
            }
        }
        compiler.statements(duologue_tsql::parse_batch(text).map_err(syntax::error)?)?;
        Ok(compiler.program)
    }
}

/// The target of a jump that is still to be patched.
const PENDING: usize = usize::MAX;

#[derive(Default)]
struct Compiler {
    program: Program,
    /// The loops around the statement at hand, innermost last.
    loops: Vec<Loop>,
}

struct Loop {
    start: usize,
    breaks: Vec<usize>,
}

impl Compiler {
    fn parameter(&mut self, parameter: ast::Parameter) -> Result<()> {
        let ast::Parameter { name, data_type, default, output, read_only } = parameter;
        if read_only {
            return Err(SqlError::unsupported("table-valued parameters"));
        }
        let ty = resolve_type(&data_type, TypeContext::Declaration)?;
        let slot = self.program.variables.declare(&name, ty)?;
        self.program.parameters.push(Parameter { name, slot, ty, output, default });
        Ok(())
    }

    fn statements(&mut self, statements: Vec<Statement>) -> Result<()> {
        statements.into_iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, Statement { kind, line, .. }: Statement) -> Result<()> {
        let compiled = match kind {
            StatementKind::Block(statements) => self.statements(statements),
            StatementKind::If { branches, otherwise } => self.conditional(branches, otherwise),
            StatementKind::While(branch) => self.repetition(*branch),
            StatementKind::Break | StatementKind::Continue => {
                self.leave_iteration(kind == StatementKind::Break);
                Ok(())
            }
            StatementKind::Declare(declarations) => declarations.into_iter().try_for_each(|d| self.declare(d, line)),
            StatementKind::DeclareTable { variable, definition } => {
                Table::define(&definition).and_then(|table| self.program.variables.declare_table(&variable, table))
            }
            StatementKind::Label(_) | StatementKind::Goto(_) => Err(SqlError::unsupported("GOTO and labels")),
            StatementKind::TryCatch { .. } => Err(SqlError::unsupported("TRY ... CATCH")),
            kind => self.step(Action::Statement(kind), line),
        };
        compiled.map_err(|error| error.at_line(line))
    }

    fn declare(&mut self, Declaration { variable, data_type, value }: Declaration, line: u32) -> Result<()> {
        self.program.variables.declare(&variable, resolve_type(&data_type, TypeContext::Declaration)?)?;
        let Some(value) = value else { return Ok(()) };
        self.step(Action::Statement(StatementKind::Assign(Box::new(Assignment { variable, op: None, value }))), line)
    }

    fn conditional(&mut self, branches: Vec<Branch>, otherwise: Option<Box<Statement>>) -> Result<()> {
        let mut to_end = Vec::new();
        for branch in branches {
            let test = self.guarded(branch)?;
            to_end.extend([test, self.jump(PENDING)]);
            self.land_otherwise(test);
        }
        if let Some(statement) = otherwise {
            self.statement(*statement)?;
        }
        self.land(to_end);
        Ok(())
    }

    fn repetition(&mut self, branch: Branch) -> Result<()> {
        let start = self.here();
        self.loops.push(Loop { start, breaks: Vec::new() });
        let test = self.guarded(branch)?;
        self.jump(start);
        self.land_otherwise(test);
        let breaks = self.loops.pop().into_iter().flat_map(|finished| finished.breaks);
        self.land(breaks.chain([test]));
        Ok(())
    }

    fn leave_iteration(&mut self, is_break: bool) {
        let here = self.here();
        let innermost = self.loops.last_mut().expect("the parser allows BREAK and CONTINUE only in a loop");
        let target = if is_break {
            innermost.breaks.push(here);
            PENDING
        } else {
            innermost.start
        };
        self.jump(target);
    }

    /// Compiles a test and the statement that it guards, and gives the test's place.
    fn guarded(&mut self, Branch { line, condition, body }: Branch) -> Result<usize> {
        let test = self.here();
        self.step(Action::Test { condition: Box::new(condition), otherwise: PENDING, end: PENDING }, line)?;
        self.statement(body)?;
        Ok(test)
    }

    fn step(&mut self, action: Action, line: u32) -> Result<()> {
        usage::check(&action, &self.program.variables).map_err(|error| error.at_line(line))?;
        self.program.instructions.push(Instruction::Step(Step { line, action, bound: None.into() }));
        Ok(())
    }

    fn here(&self) -> usize {
        self.program.instructions.len()
    }

    fn jump(&mut self, target: usize) -> usize {
        self.program.instructions.push(Instruction::Jump(target));
        self.here() - 1
    }

    /// Makes a test that is not true go on here.
    fn land_otherwise(&mut self, test: usize) {
        let here = self.here();
        if let Instruction::Step(Step { action: Action::Test { otherwise, .. }, .. }) =
            &mut self.program.instructions[test]
        {
            *otherwise = here;
        }
    }

    /// Makes jumps, and tests that fail, go on here.
    fn land(&mut self, places: impl IntoIterator<Item = usize>) {
        let here = self.here();
        for place in places {
            if let Instruction::Jump(target)
            | Instruction::Step(Step { action: Action::Test { end: target, .. }, .. }) =
                &mut self.program.instructions[place]
            {
                *target = here;
            }
        }
    }
}
