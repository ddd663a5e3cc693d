//! Functions and their statements.

use super::expressions::convert;
use super::types::{Scalar, Type};
use super::{Access, Generator, SLOTS, THREADS, Variable};

/// Loops and calls stop being added when a thread may run this many statements in one function.
const MOST_COST: u32 = 400;

#[derive(Clone)]
pub(super) struct Signature {
    name: String,
    /// Each parameter's `in`, `out` or `inout`, and its type.
    parameters: Vec<(&'static str, Type)>,
    result: Option<Type>,
    cost: u32,
}

/// Where a statement stands.
#[derive(Clone, Copy)]
struct Position<'a> {
    exit: Exit<'a>,
    /// How many more scopes may be nested.
    depth: u32,
    /// How often the loops around it may run it.
    repeats: u32,
    can_break: bool,
    can_continue: bool,
}

#[derive(Clone, Copy)]
enum Exit<'a> {
    /// A barrier or a wave operation may follow.
    Forbidden,
    FromMain,
    FromFunction(Option<&'a Type>),
}

impl<'a> Position<'a> {
    fn outermost(exit: Exit<'a>) -> Self {
        Self { exit, depth: 3, repeats: 1, can_break: false, can_continue: false }
    }
}

impl Generator {
    pub(super) fn define_function(&mut self) {
        let name = self.fresh_name('F');
        let result = Some(self.any_type()).filter(|ty| !matches!(ty, Type::Array(..)));
        let (mut parameters, mut variables, mut declarations) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..self.random.u32(..4) {
            let (direction, name, ty) =
                (self.pick(&["in", "in", "inout", "out"]), self.fresh_name('p'), self.any_type());
            declarations.push(format!("{direction} {}", ty.declare(&name)));
            parameters.push((direction, ty.clone()));
            variables.push((direction, Variable { name, ty, access: Access::Local }));
        }
        self.cost = 0;
        let result_name = result.as_ref().map_or("void".into(), Type::name);
        self.braces(format!("{result_name} {name}({})", declarations.join(", ")), |this| {
            for (direction, variable) in variables {
                if direction == "out" {
                    let start = this.declare(variable.ty.clone());
                    this.line(format!("{} = {start};", variable.name));
                }
                this.variables.push(variable);
            }
            let exit = Exit::FromFunction(result.as_ref());
            this.statements(2..6, Position::outermost(exit));
            this.leave(exit);
        });
        self.functions.push(Signature { name, parameters, result, cost: self.cost });
    }

    pub(super) fn define_main(&mut self) {
        self.cost = 0;
        self.line(format!("[numthreads({THREADS}, 1, 1)]"));
        self.braces("void main(uint3 Id : SV_DispatchThreadID, uint Index : SV_GroupIndex)", |this| {
            this.line("Thread = Id.x; Local = Index; Hash = Id.x;");
            this.line("if (Thread == 0u) Totals[0] = Knobs.w;");
            for _ in 0..3 {
                this.statements(1..4, Position::outermost(Exit::Forbidden));
                this.cooperate();
            }
            this.call(Position::outermost(Exit::FromMain));
            this.statements(2..5, Position::outermost(Exit::FromMain));
            for variable in this.variables.clone() {
                if variable.access > Access::ReadOnly {
                    this.mix(&variable.name, &variable.ty);
                }
            }
            this.leave(Exit::FromMain);
        });
    }

    fn statements(&mut self, count: std::ops::Range<u32>, position: Position) {
        for _ in 0..self.random.u32(count) {
            self.statement(position);
        }
    }

    fn statement(&mut self, position: Position) {
        self.cost += position.repeats;
        let may_nest = position.depth > 0 && self.cost < MOST_COST;
        let inner = Position { depth: position.depth.saturating_sub(1), ..position };
        match self.random.u32(..20) {
            0..=2 if may_nest => self.branch(inner),
            3..=5 if may_nest => self.repeat(inner),
            6 if may_nest => self.switch(inner),
            7 | 8 => self.jump(position),
            9 | 10 => self.call(position),
            11 => {
                let slot = self.own_slot();
                let statement = self.expand(&format!("{slot} += {{uint}};"), &Type::UINT, 3);
                self.line(statement);
            }
            12 if self.features.atomics => self.atomic(),
            12 | 13 => {
                let ty = Type::Vector(self.number_scalar(), 1);
                let value = self.expression(&ty, 3);
                self.mix(&value, &ty);
            }
            14..=16 => self.assign(),
            _ => {
                let ty = self.any_type();
                self.declare(ty);
            }
        }
    }

    /// An element of `Out` that no other thread touches. The first of a thread's elements is for its hash.
    pub(super) fn own_slot(&mut self) -> String {
        format!("Out[Thread * {SLOTS}u + 1u + {}]", self.index(SLOTS - 1, 1))
    }

    /// Returns the new variable's name.
    fn declare(&mut self, ty: Type) -> String {
        let value = self.initialiser(&ty, 3);
        self.declare_as(ty, &value, Access::Local)
    }

    pub(super) fn declare_as(&mut self, ty: Type, value: &str, access: Access) -> String {
        let name = self.fresh_name('v');
        self.line(format!("{} = {value};", ty.declare(&name)));
        self.variables.push(Variable { name: name.clone(), ty, access });
        name
    }

    fn assign(&mut self) {
        let writable: Vec<Variable> =
            self.variables.iter().filter(|variable| variable.access > Access::ReadOnly).cloned().collect();
        if writable.is_empty() {
            return;
        }
        let mut ty = self.pick(&writable).ty;
        while matches!(ty, Type::Array(..)) || self.one_in(2) && !self.parts(&ty).is_empty() {
            ty = self.pick(&self.parts(&ty)).1;
        }
        let Some((place, _)) = self.place(&ty, Access::Static, 1) else { return };
        let operator = match ty {
            Type::Vector(scalar, _) if scalar != Scalar::Bool && !scalar.is_float() => {
                self.pick(&["=", "=", "+=", "-=", "*=", "^="])
            }
            _ => "=",
        };
        let value = self.expression(&ty, 3);
        self.line(format!("{place} {operator} {value};"));
    }

    /// Lets a few of a value's numbers decide the thread's hash.
    pub(super) fn mix(&mut self, value: &str, ty: &Type) {
        if let &Type::Vector(scalar, 1) = ty {
            let bits = match scalar {
                Scalar::Int64 | Scalar::Uint64 => format!("(uint)((uint64_t){value} % 4294967291ull)"),
                _ => convert(value, scalar, Scalar::Uint, 1),
            };
            return self.line(format!("Mix({bits});"));
        }
        let mut parts = self.parts(ty);
        self.random.shuffle(&mut parts);
        for (selector, part) in parts.iter().take(2) {
            self.mix(&format!("{value}{selector}"), part);
        }
    }

    fn branch(&mut self, position: Position) {
        let attribute = self.pick(&["", "", "[branch] ", "[flatten] "]);
        let condition = self.condition();
        self.braces(format!("{attribute}if ({condition})"), |this| this.statements(1..4, position));
        if self.one_in(2) {
            self.braces("else", |this| this.statements(1..3, position));
        }
    }

    fn repeat(&mut self, position: Position) {
        let rounds = self.random.u32(2..5);
        let position =
            Position { repeats: position.repeats * rounds, can_break: true, can_continue: true, ..position };
        let (counter, form) = (self.fresh_name('i'), self.random.u32(..5));
        let limit = match form == 0 || self.one_in(3) {
            true => format!("{rounds}u"),
            false => {
                let limit = self.index(rounds + 1, 2);
                self.declare_as(Type::UINT, &limit, Access::ReadOnly)
            }
        };
        let body = |this: &mut Self| {
            this.variables.push(Variable { name: counter.clone(), ty: Type::UINT, access: Access::ReadOnly });
            this.statements(1..4, position);
        };
        let counting = format!("for (uint {counter} = 0u; {counter} < {limit}; {counter}++)");
        match form {
            0 => self.braces(format!("[unroll] {counting}"), body),
            1 => self.braces(format!("[loop] {counting}"), body),
            2 => self.braces(counting, body),
            3 => {
                self.line(format!("uint {counter} = 0u;"));
                self.braces(format!("while ({counter}++ < {limit})"), body);
            }
            _ => {
                self.line(format!("uint {counter} = 0u;"));
                self.braces("do", body);
                self.line(format!("while (++{counter} < {limit});"));
            }
        }
    }

    fn switch(&mut self, position: Position) {
        let mut labels: Vec<String> = (0..5).map(|value| format!("case {value}:")).collect();
        labels.push("default:".into());
        self.random.shuffle(&mut labels);
        labels.truncate(self.random.u32(2..6) as usize);
        let selector = self.index(6, 2);
        self.braces(format!("switch ({selector})"), |this| {
            for (at, label) in labels.iter().enumerate() {
                let is_last = at + 1 == labels.len();
                if !is_last && this.one_in(5) {
                    this.line(label);
                    continue;
                }
                this.braces(label, |this| this.statements(1..3, Position { can_break: true, ..position }));
                // Without the `break`, the case falls through to the next.
                if is_last || !this.one_in(3) {
                    this.line("break;");
                }
            }
        });
    }

    fn jump(&mut self, position: Position) {
        let keyword = match self.random.u32(..3) {
            0 if position.can_break => Some("break;"),
            1 if position.can_continue => Some("continue;"),
            _ if matches!(position.exit, Exit::Forbidden) => return self.assign(),
            _ => None,
        };
        let condition = self.condition();
        self.braces(format!("if ({condition})"), |this| match keyword {
            Some(keyword) => this.line(keyword),
            None => this.leave(position.exit),
        });
    }

    fn leave(&mut self, exit: Exit) {
        let statement = match exit {
            Exit::Forbidden => return,
            Exit::FromMain => format!("Out[Thread * {SLOTS}u] = Hash; return;"),
            Exit::FromFunction(None) => "return;".into(),
            Exit::FromFunction(Some(ty)) => format!("return {};", self.expression(ty, 3)),
        };
        self.line(statement);
    }

    /// A call has side effects, so nothing else in its statement has an order of evaluation that matters.
    fn call(&mut self, position: Position) {
        let mut affordable = self.functions.clone();
        affordable.retain(|function| self.cost + function.cost * position.repeats <= MOST_COST);
        if affordable.is_empty() {
            return self.assign();
        }
        let function = self.pick(&affordable);
        self.cost += function.cost * position.repeats;
        let (mut arguments, mut written, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for (direction, ty) in function.parameters {
            let is_array = matches!(ty, Type::Array(..));
            if direction == "in" && !is_array {
                arguments.push(self.expression(&ty, 2));
                continue;
            }
            // An index may not read `Hash`, since the callee changes that before the argument is copied back.
            let place = self.place(&ty, Access::Local, 0);
            let place =
                place.filter(|(text, variable)| !written.contains(variable) && !text.contains("Hash"));
            let (text, variable) = place.unwrap_or_else(|| {
                let name = self.declare(ty.clone());
                (name.clone(), name)
            });
            written.push(variable);
            results.push((text.clone(), ty));
            arguments.push(text);
        }
        let call = format!("{}({})", function.name, arguments.join(", "));
        match function.result {
            Some(Type::Vector(_, 1)) if self.one_in(2) => {
                let (condition, operator) = (self.condition(), self.pick(&["&&", "||"]));
                let name = self.declare_as(
                    Type::BOOL,
                    &format!("{condition} {operator} (bool){call}"),
                    Access::Local,
                );
                results.push((name, Type::BOOL));
            }
            Some(ty) => results.push((self.declare_as(ty.clone(), &call, Access::Local), ty)),
            None => self.line(format!("{call};")),
        }
        if !results.is_empty() {
            let (value, ty) = self.pick(&results);
            self.mix(&value, &ty);
        }
    }
}
