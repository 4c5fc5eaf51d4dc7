//! Flattens a syntax tree into a program.

use std::sync::Arc;

use duologue_governor::{check, off_arbiter};
use duologue_tsql::ast::{self, Assignment, Branch, Declaration, FunctionBody, ModuleKind, Statement, StatementKind};
use duologue_txn::names::fold;
use duologue_values::{ErrorKind, Result, SqlType};
use foldhash::HashMap;

use super::{Action, Instruction, Program, Step};
use crate::catalog::declarations::ResultVariable;
use crate::catalog::syntax;
use crate::catalog::types::{TypeSource, TypeUse};
use crate::state::frame::{StatementPlace, TryBlock};
use crate::statements;
use crate::statements::effects::{Effects, InFunction};
use crate::statements::procedures::work::Body;
use crate::statements::usage::Usage;
use crate::system::resolver::Names;
use crate::tables::define::declare::{Declarer, RESULT};

const MAX_BATCH_BYTES: usize = 64 << 20;
/// Some steps of compiling and binding take more than linear time, and do not pause. Up to this size that is brief.
const MOST_BYTES_IN_PLACE: usize = 16 << 10;

const EXCERPT_BYTES: usize = 8 << 10;

impl Program {
    /// Compiles a batch. `declarations` lists its parameters, as `sp_executesql` takes them.
    pub fn compile(text: &str, declarations: &str, quoted_identifier: bool, types: TypeSource) -> Result<Self> {
        Self::compile_with(&[], text, declarations, quoted_identifier, types)
    }

    /// The `undeclared` variables take the first slots, and have no type.
    pub fn compile_with(
        undeclared: &[String],
        text: &str,
        declarations: &str,
        quoted_identifier: bool,
        types: TypeSource,
    ) -> Result<Self> {
        if text.len() + declarations.len() > MAX_BATCH_BYTES {
            let message = format!("A batch cannot be larger than {} MiB.", MAX_BATCH_BYTES >> 20);
            return Err(ErrorKind::ValueTooLarge.with(message));
        }
        Compiler::run(text.len() + declarations.len(), &[], Some(types), |compiler| {
            compiler.program.excerpt = text[..text.floor_char_boundary(EXCERPT_BYTES)].into();
            for name in undeclared {
                compiler.declarer.declared.variables.declare(name, SqlType::Null)?;
            }
            compiler.declarer.parameter_list(declarations)?;
            compiler.body(syntax::parse(text, quoted_identifier)?)
        })
    }

    /// A type is looked for in `known`, then in `types`.
    pub fn compile_module(
        module: &ast::Module,
        text_bytes: usize,
        known: &[TypeUse],
        types: Option<TypeSource>,
    ) -> Result<Self> {
        Compiler::run(text_bytes, known, types, |compiler| {
            compiler.program.excerpt = format!("Proc [{}]", module.name).into();
            compiler.declarer.header(&module.kind)?;
            match module.kind.clone() {
                ModuleKind::Procedure(procedure) => compiler.body(procedure.body),
                ModuleKind::Function(function) => compiler.function(function.body),
                ModuleKind::Trigger(trigger) => compiler.body(trigger.body),
                ModuleKind::View(_) => Ok(()),
            }
        })
    }

    pub fn native(declarations: &str, body: Body) -> Result<Self> {
        Compiler::run(0, &[], None, |compiler| {
            compiler.declarer.parameter_list(declarations)?;
            compiler.step(Action::Native(body), 1)
        })
    }
}

/// The target of a jump that is still to be patched.
const PENDING: usize = usize::MAX;

struct Compiler {
    program: Program,
    declarer: Declarer,
    /// The loops around the statement at hand, innermost last.
    loops: Vec<Loop>,
    /// The TRY and CATCH blocks around it.
    blocks: StatementPlace,
    labels: HashMap<String, usize>,
    /// Each GOTO's jump, with its label.
    gotos: Vec<(usize, String)>,
    /// In a function, the jumps of its RETURNs.
    returns: Option<Vec<usize>>,
    /// The length of the statement at hand.
    statement_bytes: usize,
    /// Its text, if it is a definition.
    command: Option<Box<str>>,
}

struct Loop {
    start: usize,
    breaks: Vec<usize>,
}

impl Compiler {
    fn run(
        text_bytes: usize,
        known: &[TypeUse],
        types: Option<TypeSource>,
        work: impl FnOnce(&mut Self) -> Result<()> + Send,
    ) -> Result<Program> {
        let compile = || {
            let (program, loops, blocks, labels, gotos, returns, statement_bytes) = Default::default();
            let declarer = Declarer::new(known, types, &Names);
            let mut compiler =
                Self { program, declarer, loops, blocks, labels, gotos, returns, statement_bytes, command: None };
            compiler.program.text_bytes = text_bytes;
            work(&mut compiler)?;
            // A program must not be shared if a step of its making was cut short.
            check()?;
            compiler.program.declarations = Arc::new(compiler.declarer.declared);
            Ok(compiler.program)
        };
        if text_bytes > MOST_BYTES_IN_PLACE { off_arbiter(compile) } else { compile() }
    }

    fn function(&mut self, body: FunctionBody) -> Result<()> {
        match body {
            FunctionBody::Inline(_) => Ok(()),
            FunctionBody::Scalar { body, .. } => self.function_body(body),
            FunctionBody::Table { variable, body, .. } => {
                self.function_body(body)?;
                self.statements(syntax::parse(&format!("SELECT * FROM {variable}"), true)?)
            }
        }
    }

    fn function_body(&mut self, body: Vec<Statement>) -> Result<()> {
        let ends_well = ends_with_return(&body);
        self.returns = Some(Vec::new());
        self.body(body)?;
        if !ends_well {
            return Err(ErrorKind::FunctionMustEndWithReturn.with("The last statement of a function must be RETURN."));
        }
        let returns = self.returns.take().unwrap_or_default();
        self.land(returns);
        Ok(())
    }

    fn function_return(&mut self, value: Option<Box<ast::Expr>>, line: u32) -> Result<()> {
        match value {
            Some(value) => self.assign(RESULT.to_owned(), *value, line)?,
            None if matches!(self.declarer.declared.result, Some(ResultVariable::Scalar(_))) => {
                return Err(ErrorKind::ReturnNeedsValue.with("RETURN in a scalar function needs a value."));
            }
            None => {}
        }
        let jump = self.jump(PENDING);
        self.returns.get_or_insert_default().push(jump);
        Ok(())
    }

    fn body(&mut self, statements: Vec<Statement>) -> Result<()> {
        self.statements(statements)?;
        for (jump, label) in self.gotos.drain(..) {
            let unknown = || ErrorKind::UnknownLabel.with(format!("There is no label named '{label}'."));
            self.program.instructions[jump] = Instruction::Jump(*self.labels.get(&fold(&label)).ok_or_else(unknown)?);
        }
        Ok(())
    }

    fn statements(&mut self, statements: Vec<Statement>) -> Result<()> {
        statements.into_iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, Statement { kind, line, span, command }: Statement) -> Result<()> {
        check()?;
        self.command = command;
        let around = std::mem::replace(&mut self.statement_bytes, span.end - span.start);
        self.kind(kind, line).map_err(|error| error.at_line(line))?;
        self.statement_bytes = around;
        Ok(())
    }

    fn kind(&mut self, kind: StatementKind, line: u32) -> Result<()> {
        match kind {
            StatementKind::Block(statements) => self.statements(statements),
            StatementKind::If { branches, otherwise } => self.conditional(branches, otherwise),
            StatementKind::While(branch) => self.repetition(*branch),
            StatementKind::Break | StatementKind::Continue => {
                self.leave_iteration(kind == StatementKind::Break);
                Ok(())
            }
            StatementKind::Declare(declarations) => {
                self.statement_bytes /= declarations.len().max(1);
                declarations.into_iter().try_for_each(|declaration| self.declare(declaration, line))
            }
            StatementKind::DeclareTable { variable, definition } => self.declarer.table(&variable, &definition),
            StatementKind::Label(label) => {
                self.labels.insert(fold(&label), self.here());
                Ok(())
            }
            StatementKind::Goto(label) => self.go_to(label, line),
            StatementKind::TryCatch { body, handler } => self.try_catch(body, handler, line),
            StatementKind::Return(value) if self.returns.is_some() => self.function_return(value, line),
            kind => self.step(Action::Statement(kind), line),
        }
    }

    fn go_to(&mut self, label: String, line: u32) -> Result<()> {
        self.step(Action::Pass, line)?;
        let jump = self.jump(PENDING);
        self.gotos.push((jump, label));
        Ok(())
    }

    fn try_catch(&mut self, body: Vec<Statement>, handler: Vec<Statement>, line: u32) -> Result<()> {
        if self.returns.is_some() {
            InFunction::Refused("use TRY ... CATCH").check()?;
        }
        let (block, around) = (TryBlock(self.program.handlers.len()), self.blocks);
        self.program.handlers.push(PENDING);
        self.blocks.in_try = Some(block);
        self.statements(body)?;
        let past_handler = self.jump(PENDING);
        self.program.handlers[block.0] = self.here();
        self.blocks = StatementPlace { in_catch: Some(block), ..around };
        self.statements(handler)?;
        self.blocks = around;
        self.land([past_handler]);
        self.step(Action::Pass, line)
    }

    fn declare(&mut self, declaration: Declaration, line: u32) -> Result<()> {
        check()?;
        self.declarer.variable(&declaration)?;
        declaration.value.map_or(Ok(()), |value| self.assign(declaration.variable, value, line))
    }

    fn assign(&mut self, variable: String, value: ast::Expr, line: u32) -> Result<()> {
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
        let effects = self.vet(&action).map_err(|error| error.at_line(line))?;
        let place = StatementPlace { line, ..self.blocks };
        let is_large = self.statement_bytes > MOST_BYTES_IN_PLACE && !matches!(action, Action::Pass);
        self.program.instructions.push(Instruction::Step(Step {
            place,
            action,
            effects,
            is_large,
            command: self.command.take(),
            bound: None.into(),
        }));
        Ok(())
    }

    /// Checks that it may stand here, and that its variables are declared.
    fn vet(&self, action: &Action) -> Result<Effects> {
        let usage = Usage(&self.declarer.declared);
        match action {
            Action::Statement(syntax) => statements::with(syntax, |statement| {
                let effects = statement.effects();
                if self.returns.is_some() {
                    effects.in_function.check()?;
                }
                statement.variables(usage).map(|()| effects)
            }),
            Action::Test { condition, .. } => usage.condition(condition).map(|()| Effects::SESSION),
            Action::Pass | Action::Native(_) => Ok(Effects::SESSION),
        }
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

fn ends_with_return(statements: &[Statement]) -> bool {
    match statements.last().map(|last| &last.kind) {
        Some(StatementKind::Block(inner)) => ends_with_return(inner),
        last => matches!(last, Some(StatementKind::Return(_))),
    }
}
