//! Evaluates expressions, calls and constructions.

use std::rc::Rc;

use super::statement::Flow;
use super::{CppValue, EngineObject, Entity, Frame, Interpreter, Local};
use crate::import::unreal::cpp::syntax::{CppExpr, CppVariable, QualifiedName};
use crate::import::unreal::cpp::{Symbol, SymbolKind};
use crate::import::unreal::tree::FileLine;

const MAX_ARRAY_LENGTH: usize = 1 << 16;

impl<'a> Interpreter<'a> {
    pub(crate) fn evaluate(&mut self, expr: &'a CppExpr, frame: &mut Frame<'a>) -> CppValue<'a> {
        let value = self.step(|interpreter| interpreter.evaluate_unchecked(expr, frame));
        value.unwrap_or_else(|| CppValue::unknown("it depends on itself, or is nested too deeply"))
    }

    fn evaluate_all(&mut self, exprs: &'a [CppExpr], frame: &mut Frame<'a>) -> Vec<CppValue<'a>> {
        exprs.iter().map(|expr| self.evaluate(expr, frame)).collect()
    }

    pub(super) fn holds(&mut self, condition: &'a CppExpr, frame: &mut Frame<'a>) -> bool {
        let value = self.evaluate(condition, frame);
        self.decide(&value, frame.place)
    }

    fn evaluate_unchecked(&mut self, expr: &'a CppExpr, frame: &mut Frame<'a>) -> CppValue<'a> {
        match expr {
            CppExpr::Number(text) => CppValue::number(text)
                .unwrap_or_else(|| CppValue::unknown(format!("cannot read the number {text}"))),
            CppExpr::Int(number) => CppValue::Int(*number),
            CppExpr::Text(text) => CppValue::Text(text.as_str().into()),
            CppExpr::Name(name) => match frame.bound(name.last()).filter(|_| name.words.len() == 1) {
                Some(value) => value.clone(),
                None => {
                    let entity = self.look_up(name, frame);
                    self.value_of(entity)
                }
            },
            CppExpr::Unary(operator, operand) => {
                let value = self.evaluate(operand, frame);
                if operator == "&" {
                    frame.forget(operand, "its address is taken");
                }
                value.unary(operator).unwrap_or_else(|| {
                    CppValue::unknown_from(&[value], || format!("cannot work out this `{operator}`"))
                })
            }
            CppExpr::Binary(operator, operands) => match (operator.as_str(), &**operands) {
                ("&&" | "and", [left, right]) => (self.holds(left, frame) && self.holds(right, frame)).into(),
                ("||" | "or", [left, right]) => (self.holds(left, frame) || self.holds(right, frame)).into(),
                (_, [left, right]) => {
                    let operands = [self.evaluate(left, frame), self.evaluate(right, frame)];
                    self.operate(operator, operands)
                }
            },
            CppExpr::Conditional(parts) => {
                let chosen = if self.holds(&parts[0], frame) { &parts[1] } else { &parts[2] };
                self.evaluate(chosen, frame)
            }
            CppExpr::Assign(operator, operands) => self.assign(operator, operands, frame),
            CppExpr::Index(operands) => self.index(operands, frame),
            CppExpr::Field(object, name) => {
                let object = self.evaluate(object, frame);
                self.field(object, name.last(), frame.place)
            }
            CppExpr::Call(function, arguments) => self.evaluate_call(function, arguments, frame),
            CppExpr::Cast(ty, operand) => {
                let (ty, value) = (self.look_up(ty, frame), self.evaluate(operand, frame));
                self.construct(&ty, vec![value])
            }
            CppExpr::List(items) => CppValue::List(self.evaluate_all(items, frame).into()),
            CppExpr::Unread(text) => self.unread(text, frame),
        }
    }

    /// Evaluates an expression that could not be read. A lambda that captures by reference may change any local.
    fn unread(&mut self, text: &str, frame: &mut Frame<'a>) -> CppValue<'a> {
        let reason = format!("cannot work out `{text}`");
        if text.starts_with('[') && text.contains('&') {
            self.give_up(frame, &reason);
        }
        CppValue::unknown(reason)
    }

    pub(super) fn operate(&mut self, operator: &str, operands: [CppValue<'a>; 2]) -> CppValue<'a> {
        let result = match &operands {
            [CppValue::Vector(left), CppValue::Vector(right)] => self.compare_vectors(operator, left, right),
            [left, right] => left.binary(operator, right),
        };
        result.unwrap_or_else(|| {
            CppValue::unknown_from(&operands, || format!("cannot work out this `{operator}`"))
        })
    }

    fn index(&mut self, [list, index]: &'a [CppExpr; 2], frame: &mut Frame<'a>) -> CppValue<'a> {
        let operands = [self.evaluate(list, frame), self.evaluate(index, frame)];
        let item = match &operands {
            [CppValue::List(items), index] => {
                index.int().and_then(|index| items.get(usize::try_from(index).ok()?))
            }
            _ => None,
        };
        item.cloned()
            .unwrap_or_else(|| CppValue::unknown_from(&operands, || "an index is out of range".into()))
    }

    fn assign(
        &mut self,
        operator: &str,
        [target, source]: &'a [CppExpr; 2],
        frame: &mut Frame<'a>,
    ) -> CppValue<'a> {
        let mut value = self.evaluate(source, frame);
        let old = self.evaluate(target, frame);
        if !operator.is_empty() {
            value = self.operate(operator, [old, value]);
        }
        let (variable, index) = match target {
            CppExpr::Index(parts) => (&parts[0], Some(self.evaluate(&parts[1], frame).int())),
            _ => (target, None),
        };
        if let Some(ty) = frame.local_at(variable).and_then(|local| local.ty) {
            value = value.convert(self.look_up(ty, frame).name());
        }
        let slot = match (frame.local_at(variable).map(|local| &mut local.value), index) {
            (Some(CppValue::List(items)), Some(Some(index))) if !matches!(value, CppValue::List(_)) => {
                usize::try_from(index).ok().and_then(|index| Rc::make_mut(items).get_mut(index))
            }
            (whole, None) => whole,
            _ => None,
        };
        match slot {
            Some(slot) => *slot = value.clone(),
            None => frame.forget(target, "an assignment that cannot be followed changes it"),
        }
        value
    }

    /// What a name stands for in an expression.
    pub(crate) fn value_of(&mut self, entity: Rc<Entity<'a>>) -> CppValue<'a> {
        match entity.symbols.first().map(|symbol| &symbol.kind) {
            None => super::engine::constant(&entity.key)
                .unwrap_or_else(|| CppValue::unknown(entity.why_missing())),
            Some(SymbolKind::Variable(_)) => match self.codebase.definitions(entity.symbols, |_| true)[..] {
                [symbol @ Symbol { kind: SymbolKind::Variable(variable), .. }] if variable.is_const => {
                    self.touch(symbol);
                    self.initial_value(variable, &mut definition_frame(symbol, &entity))
                }
                _ => CppValue::unknown(format!(
                    "`{}` is not a constant with one value in these files",
                    entity.name()
                )),
            },
            Some(_) => CppValue::Type(entity),
        }
    }

    pub(crate) fn initial_value(&mut self, variable: &'a CppVariable, frame: &mut Frame<'a>) -> CppValue<'a> {
        let ty = self.look_up(&variable.ty, frame);
        let arguments = self.evaluate_all(variable.arguments.as_deref().unwrap_or_default(), frame);
        let is_array = variable.array.is_some() && (ty.name() != "TCHAR" || variable.is_pointer);
        if variable.is_reference && !variable.is_const && !matches!(arguments[..], [CppValue::Engine(_)]) {
            self.give_up(frame, "cannot follow a reference");
        }
        if !is_array {
            return match &arguments[..] {
                [_, _, ..] if ty.name() == "auto" => CppValue::List(arguments.into()),
                _ => self.construct(&ty, arguments),
            };
        }
        let written =
            variable.array.as_ref().and_then(Option::as_ref).map(|length| self.evaluate(length, frame));
        let length = written.unwrap_or(CppValue::Int(arguments.len() as i64));
        let Some(length) = length
            .int()
            .and_then(|length| usize::try_from(length).ok())
            .filter(|length| *length <= MAX_ARRAY_LENGTH)
        else {
            return CppValue::Unknown(length.why_unknown());
        };
        let mut items: Vec<CppValue> = arguments.into_iter().map(|item| item.convert(ty.name())).collect();
        let blank = variable.arguments.as_ref().and_then(|_| CppValue::Int(0).converted(ty.name()));
        items.resize(length, blank.unwrap_or_else(|| self.construct(&ty, Vec::new())));
        self.steps += length as u64;
        CppValue::List(items.into())
    }

    fn evaluate_call(
        &mut self,
        function: &'a CppExpr,
        exprs: &'a [CppExpr],
        frame: &mut Frame<'a>,
    ) -> CppValue<'a> {
        let mut arguments = self.evaluate_all(exprs, frame);
        let result = match function {
            CppExpr::Name(name) => {
                let entity = self.look_up(name, frame);
                self.call(&entity, &mut arguments, frame.place)
            }
            CppExpr::Field(object, name) => self.evaluate_method(object, name, &mut arguments, frame),
            _ => self.call_unknown(
                "this function",
                "cannot tell which function this calls",
                &mut arguments,
                frame.place,
            ),
        };
        for (expr, argument) in exprs.iter().zip(arguments) {
            if let Some(local) = frame.local_at(expr).filter(|local| !local.is_const) {
                local.value = argument;
            }
        }
        result
    }

    fn evaluate_method(
        &mut self,
        expr: &'a CppExpr,
        name: &'a QualifiedName,
        arguments: &mut [CppValue<'a>],
        frame: &mut Frame<'a>,
    ) -> CppValue<'a> {
        let mut object = self.evaluate(expr, frame);
        let ty = name
            .words
            .last()
            .and_then(|(_, types)| types.first())
            .map(|ty| self.template_argument(ty, frame));
        if let Some(result) =
            self.engine_method(&mut object, name.last(), ty.as_ref(), arguments, frame.place)
        {
            if let Some(local) = frame.local_at(expr) {
                local.value = object;
            }
            return result;
        }
        let reason = match (&object, ty) {
            (CppValue::Unknown(reason), _) => reason.to_string(),
            (CppValue::Engine(EngineObject::PermutationId), _) => {
                "the permutation domain is not known".into()
            }
            (CppValue::Vector(_), Some(CppValue::Type(ty))) => {
                format!("the values of the dimension `{}` are not known", ty.name())
            }
            _ => format!("cannot work out `{}`", name.last()),
        };
        if let CppValue::Engine(EngineObject::Environment | EngineObject::CompilerFlags) = object {
            self.skip(frame.place, format!("`{}` is left out: a manifest has nothing like it", name.last()));
        } else if name.last() != "Get" {
            frame.forget(expr, &reason);
        }
        self.call_unknown(name.last(), &reason, arguments, frame.place)
    }

    /// Calls a function. What it writes to a reference parameter is written back to `arguments`.
    pub(crate) fn call(
        &mut self,
        function: &Entity<'a>,
        arguments: &mut [CppValue<'a>],
        place: FileLine,
    ) -> CppValue<'a> {
        if !matches!(function.symbols.first(), Some(Symbol { kind: SymbolKind::Function(_), .. })) {
            let known = self
                .engine_function(&function.key, arguments, place)
                .or_else(|| self.known_construction(function, arguments));
            return known.unwrap_or_else(|| {
                self.call_unknown(&function.key, &function.why_missing(), arguments, place)
            });
        }
        let fits = |symbol: &Symbol| matches!(&symbol.kind, SymbolKind::Function(overload) if overload.parameters.len() == arguments.len());
        let [symbol @ Symbol { kind: SymbolKind::Function(definition), .. }] =
            self.codebase.definitions(function.symbols, fits)[..]
        else {
            let reason = format!("cannot find exactly one definition of `{}`", function.name());
            return self.call_unknown(function.name(), &reason, arguments, place);
        };
        self.touch(symbol);
        let mut frame = definition_frame(symbol, function);
        frame.first_line = definition.body.as_ref().map_or(0, |(line, _)| *line);
        for (parameter, argument) in definition.parameters.iter().zip(&*arguments) {
            let value = argument.clone().convert(self.look_up(&parameter.ty, &mut frame).name());
            frame.declare(parameter, value);
        }
        let flow = self.execute_all(definition.statements(), &mut frame);
        for ((parameter, argument), local) in definition.parameters.iter().zip(arguments).zip(&frame.locals) {
            if parameter.is_reference {
                *argument = local.value.clone();
            }
        }
        match flow {
            Flow::Return(value) => value.convert(self.look_up(&definition.returns, &mut frame).name()),
            _ => CppValue::unknown(format!("`{}` returns no value", function.name())),
        }
    }

    fn call_unknown(
        &mut self,
        name: &str,
        reason: &str,
        arguments: &mut [CppValue<'a>],
        place: FileLine,
    ) -> CppValue<'a> {
        let result = CppValue::unknown(reason);
        for argument in arguments {
            match argument {
                CppValue::Engine(EngineObject::Environment) => {
                    self.skip(place, format!("any defines that this sets are left out: {reason}"))
                }
                CppValue::Engine(_) | CppValue::Unknown(_) => {}
                // The unknown function may take the argument by reference, and change it.
                _ => *argument = CppValue::unknown(format!("`{name}` may change a variable")),
            }
        }
        result
    }

    /// A value of a type, from the arguments of its constructor.
    fn construct(&mut self, ty: &Entity<'a>, mut arguments: Vec<CppValue<'a>>) -> CppValue<'a> {
        let known = self.known_construction(ty, &arguments);
        // An engine type that is built from one argument is taken for a handle or an enum that holds that argument.
        let copied = (arguments.len() == 1 && !ty.is_found).then(|| arguments.swap_remove(0));
        let copied =
            copied.filter(|value| value.int().is_none() || ty.key.starts_with('E') || ty.key == "auto");
        known
            .or(copied)
            .unwrap_or_else(|| CppValue::unknown(format!("cannot work out a value of the type `{}`", ty.key)))
    }

    fn known_construction(&mut self, ty: &Entity<'a>, arguments: &[CppValue<'a>]) -> Option<CppValue<'a>> {
        match (ty.symbols, arguments) {
            ([Symbol { kind: SymbolKind::Enum { .. }, .. }], [value]) => Some(value.clone()),
            (_, [value]) if let Some(number) = value.converted(ty.name()) => Some(number),
            _ => self.engine_construction(ty, arguments),
        }
    }
}

/// The frame for a symbol's definition. One outside its class may give the class's template parameters other names.
fn definition_frame<'a>(symbol: &'a Symbol, entity: &Entity<'a>) -> Frame<'a> {
    let mut frame = Frame::of(symbol, Some(entity));
    let of_class = entity.bindings.iter().map(|(_, value)| value).filter(|_| symbol.qualified_in.is_some());
    let values = of_class.chain(&entity.arguments).cloned();
    frame.bindings.extend(symbol.template.iter().map(|(name, _)| name.as_str()).zip(values));
    frame
}

impl<'a> Frame<'a> {
    pub(super) fn declare(&mut self, variable: &'a CppVariable, value: CppValue<'a>) {
        self.locals.push(Local {
            name: variable.name.last(),
            ty: Some(&variable.ty),
            is_const: variable.is_const,
            value,
        });
    }

    fn local_at(&mut self, expr: &CppExpr) -> Option<&mut Local<'a>> {
        if let CppExpr::Name(name) = expr { self.local(name) } else { None }
    }

    /// Makes the local that an expression is a part of unknown.
    fn forget(&mut self, mut expr: &CppExpr, reason: &str) {
        loop {
            expr = match expr {
                CppExpr::Field(inner, _) | CppExpr::Unary(_, inner) => inner,
                CppExpr::Index(parts) => &parts[0],
                _ => break,
            };
        }
        if let Some(local) = self.local_at(expr) {
            local.forget(reason);
        }
    }
}

impl Local<'_> {
    pub(super) fn forget(&mut self, reason: &str) {
        if !self.is_const && !matches!(self.value, CppValue::Engine(_) | CppValue::Unknown(_)) {
            self.value = CppValue::unknown(format!("`{}` is not known: {reason}", self.name));
        }
    }
}
