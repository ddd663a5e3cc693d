//! Expressions, calls and construction.

use std::rc::Rc;

use super::statement::Flow;
use super::{Entity, Frame, Local, Machine, Object, Value};
use crate::import::unreal::cpp::syntax::{Expr, Name, Variable};
use crate::import::unreal::cpp::{Kind, Symbol};
use crate::import::unreal::tree::Place;

const MAX_ARRAY_LENGTH: usize = 1 << 16;

impl<'a> Machine<'a> {
    pub(crate) fn evaluate(&mut self, expr: &'a Expr, frame: &mut Frame<'a>) -> Value<'a> {
        let value = self.step(|machine| machine.evaluate_unchecked(expr, frame));
        value.unwrap_or_else(|| Value::unknown("it depends on itself, or is nested too deeply"))
    }

    fn evaluate_all(&mut self, exprs: &'a [Expr], frame: &mut Frame<'a>) -> Vec<Value<'a>> {
        exprs.iter().map(|expr| self.evaluate(expr, frame)).collect()
    }

    pub(super) fn holds(&mut self, condition: &'a Expr, frame: &mut Frame<'a>) -> bool {
        let value = self.evaluate(condition, frame);
        self.decide(&value, frame.place)
    }

    fn evaluate_unchecked(&mut self, expr: &'a Expr, frame: &mut Frame<'a>) -> Value<'a> {
        match expr {
            Expr::Number(text) => Value::number(text)
                .unwrap_or_else(|| Value::unknown(format!("cannot read the number {text}"))),
            Expr::Text(text) => Value::Text(text.as_str().into()),
            Expr::Name(name) => match frame.bound(name.last()).filter(|_| name.words.len() == 1) {
                Some(value) => value.clone(),
                None => {
                    let entity = self.look_up(name, frame);
                    self.value_of(entity)
                }
            },
            Expr::Unary(operator, operand) => {
                let value = self.evaluate(operand, frame);
                if operator == "&" {
                    frame.forget(operand, "its address is taken");
                }
                value.unary(operator).unwrap_or_else(|| {
                    Value::unknown_from(&[value], || format!("cannot work out this `{operator}`"))
                })
            }
            Expr::Binary(operator, operands) => match (operator.as_str(), &**operands) {
                ("&&" | "and", [left, right]) => (self.holds(left, frame) && self.holds(right, frame)).into(),
                ("||" | "or", [left, right]) => (self.holds(left, frame) || self.holds(right, frame)).into(),
                (_, [left, right]) => {
                    let operands = [self.evaluate(left, frame), self.evaluate(right, frame)];
                    self.operate(operator, operands)
                }
            },
            Expr::Choose(parts) => {
                let chosen = if self.holds(&parts[0], frame) { &parts[1] } else { &parts[2] };
                self.evaluate(chosen, frame)
            }
            Expr::Assign(operator, operands) => self.assign(operator, operands, frame),
            Expr::Index(operands) => self.index(operands, frame),
            Expr::Field(object, name) => {
                let object = self.evaluate(object, frame);
                self.field(object, name.last(), frame.place)
            }
            Expr::Call(function, arguments) => self.evaluate_call(function, arguments, frame),
            Expr::Cast(ty, operand) => {
                let (ty, value) = (self.look_up(ty, frame), self.evaluate(operand, frame));
                self.construct(&ty, vec![value])
            }
            Expr::List(items) => Value::List(self.evaluate_all(items, frame).into()),
            Expr::Unread(text) => self.unread(text, frame),
        }
    }

    /// A lambda, say, which may do anything to the locals that it can see.
    fn unread(&mut self, text: &str, frame: &mut Frame<'a>) -> Value<'a> {
        let reason = format!("cannot work out `{text}`");
        if text.starts_with('[') && text.contains('&') {
            self.give_up(frame, &reason);
        }
        Value::unknown(reason)
    }

    pub(super) fn operate(&mut self, operator: &str, operands: [Value<'a>; 2]) -> Value<'a> {
        let result = match &operands {
            [Value::Vector(left), Value::Vector(right)] => self.compare_vectors(operator, left, right),
            [left, right] => left.binary(operator, right),
        };
        result.unwrap_or_else(|| {
            Value::unknown_from(&operands, || format!("cannot work out this `{operator}`"))
        })
    }

    fn index(&mut self, [list, index]: &'a [Expr; 2], frame: &mut Frame<'a>) -> Value<'a> {
        let operands = [self.evaluate(list, frame), self.evaluate(index, frame)];
        let item = match &operands {
            [Value::List(items), index] => {
                index.int().and_then(|index| items.get(usize::try_from(index).ok()?))
            }
            _ => None,
        };
        item.cloned().unwrap_or_else(|| Value::unknown_from(&operands, || "an index is out of range".into()))
    }

    fn assign(
        &mut self,
        operator: &str,
        [target, source]: &'a [Expr; 2],
        frame: &mut Frame<'a>,
    ) -> Value<'a> {
        let mut value = self.evaluate(source, frame);
        let old = self.evaluate(target, frame);
        if !operator.is_empty() {
            value = self.operate(operator, [old, value]);
        }
        let (variable, index) = match target {
            Expr::Index(parts) => (&parts[0], Some(self.evaluate(&parts[1], frame).int())),
            _ => (target, None),
        };
        if let Some(ty) = frame.local_at(variable).and_then(|local| local.ty) {
            value = value.convert(self.look_up(ty, frame).name());
        }
        let slot = match (frame.local_at(variable).map(|local| &mut local.value), index) {
            (Some(Value::List(items)), Some(Some(index))) if !matches!(value, Value::List(_)) => {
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
    pub(crate) fn value_of(&mut self, entity: Rc<Entity<'a>>) -> Value<'a> {
        match entity.symbols.first().map(|symbol| &symbol.kind) {
            None => {
                super::engine::constant(&entity.key).unwrap_or_else(|| Value::unknown(entity.why_missing()))
            }
            Some(Kind::Variable(_)) => match self.program.definitions(entity.symbols, |_| true)[..] {
                [symbol @ Symbol { kind: Kind::Variable(variable), .. }] if variable.is_const => {
                    self.touch(symbol);
                    self.initial_value(variable, &mut definition_frame(symbol, &entity))
                }
                _ => Value::unknown(format!(
                    "`{}` is not a constant with one value in these files",
                    entity.name()
                )),
            },
            Some(_) => Value::Type(entity),
        }
    }

    pub(crate) fn initial_value(&mut self, variable: &'a Variable, frame: &mut Frame<'a>) -> Value<'a> {
        let ty = self.look_up(&variable.ty, frame);
        let arguments = self.evaluate_all(variable.arguments.as_deref().unwrap_or_default(), frame);
        let is_array = variable.array.is_some() && (ty.name() != "TCHAR" || variable.is_pointer);
        if variable.is_reference && !variable.is_const && !matches!(arguments[..], [Value::Engine(_)]) {
            self.give_up(frame, "cannot follow a reference");
        }
        if !is_array {
            return match &arguments[..] {
                [_, _, ..] if ty.name() == "auto" => Value::List(arguments.into()),
                _ => self.construct(&ty, arguments),
            };
        }
        let written =
            variable.array.as_ref().and_then(Option::as_ref).map(|length| self.evaluate(length, frame));
        let length = written.unwrap_or(Value::Int(arguments.len() as i64));
        let Some(length) = length
            .int()
            .and_then(|length| usize::try_from(length).ok())
            .filter(|length| *length <= MAX_ARRAY_LENGTH)
        else {
            return Value::Unknown(length.why_unknown());
        };
        let mut items: Vec<Value> = arguments.into_iter().map(|item| item.convert(ty.name())).collect();
        let blank = variable.arguments.as_ref().and_then(|_| Value::Int(0).converted(ty.name()));
        items.resize(length, blank.unwrap_or_else(|| self.construct(&ty, Vec::new())));
        self.steps += length as u64;
        Value::List(items.into())
    }

    fn evaluate_call(&mut self, function: &'a Expr, exprs: &'a [Expr], frame: &mut Frame<'a>) -> Value<'a> {
        let mut arguments = self.evaluate_all(exprs, frame);
        let result = match function {
            Expr::Name(name) => {
                let entity = self.look_up(name, frame);
                self.call(&entity, &mut arguments, frame.place)
            }
            Expr::Field(object, name) => self.evaluate_method(object, name, &mut arguments, frame),
            _ => self.call_unknown(
                "this function",
                "cannot tell which function this calls",
                &mut arguments,
                frame.place,
            ),
        };
        for (expr, argument) in exprs.iter().zip(arguments) {
            frame
                .local_at(expr)
                .filter(|local| !local.is_const)
                .into_iter()
                .for_each(|local| local.value = argument.clone());
        }
        result
    }

    fn evaluate_method(
        &mut self,
        expr: &'a Expr,
        name: &'a Name,
        arguments: &mut [Value<'a>],
        frame: &mut Frame<'a>,
    ) -> Value<'a> {
        let mut object = self.evaluate(expr, frame);
        let ty = name
            .words
            .last()
            .and_then(|(_, types)| types.first())
            .map(|ty| self.template_argument(ty, frame));
        if let Some(result) =
            self.engine_method(&mut object, name.last(), ty.as_ref(), arguments, frame.place)
        {
            frame.local_at(expr).into_iter().for_each(|local| local.value = object.clone());
            return result;
        }
        let reason = match (&object, ty) {
            (Value::Unknown(reason), _) => reason.to_string(),
            (Value::Engine(Object::PermutationId), _) => "the permutation domain is not known".into(),
            (Value::Vector(_), Some(Value::Type(ty))) => {
                format!("the values of the dimension `{}` are not known", ty.name())
            }
            _ => format!("cannot work out `{}`", name.last()),
        };
        if let Value::Engine(Object::Environment | Object::CompilerFlags) = object {
            self.skip(frame.place, format!("`{}` is left out: a manifest has nothing like it", name.last()));
        } else if name.last() != "Get" {
            frame.forget(expr, &reason);
        }
        self.call_unknown(name.last(), &reason, arguments, frame.place)
    }

    /// Leaves in `arguments` what the function leaves in them.
    pub(crate) fn call(
        &mut self,
        function: &Entity<'a>,
        arguments: &mut [Value<'a>],
        place: Place,
    ) -> Value<'a> {
        if !matches!(function.symbols.first(), Some(Symbol { kind: Kind::Function(_), .. })) {
            let known = self
                .engine_function(&function.key, arguments, place)
                .or_else(|| self.known_construction(function, arguments));
            return known.unwrap_or_else(|| {
                self.call_unknown(&function.key, &function.why_missing(), arguments, place)
            });
        }
        let fits = |symbol: &Symbol| matches!(&symbol.kind, Kind::Function(own) if own.parameters.len() == arguments.len());
        let [symbol @ Symbol { kind: Kind::Function(definition), .. }] =
            self.program.definitions(function.symbols, fits)[..]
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
            _ => Value::unknown(format!("`{}` returns no value", function.name())),
        }
    }

    fn call_unknown(
        &mut self,
        name: &str,
        reason: &str,
        arguments: &mut [Value<'a>],
        place: Place,
    ) -> Value<'a> {
        let result = Value::unknown(reason);
        for argument in arguments {
            match argument {
                Value::Engine(Object::Environment) => {
                    self.skip(place, format!("any defines that this sets are left out: {reason}"))
                }
                Value::Engine(_) | Value::Unknown(_) => {}
                // It may be taken by reference.
                _ => *argument = Value::unknown(format!("`{name}` may change a variable")),
            }
        }
        result
    }

    /// A value of a type, from the arguments of its constructor.
    fn construct(&mut self, ty: &Entity<'a>, mut arguments: Vec<Value<'a>>) -> Value<'a> {
        let known = self.known_construction(ty, &arguments);
        // With one argument, an engine's type is a handle or an enum that holds it.
        let copied = (arguments.len() == 1 && !ty.is_found).then(|| arguments.swap_remove(0));
        let copied =
            copied.filter(|value| value.int().is_none() || ty.key.starts_with('E') || ty.key == "auto");
        known
            .or(copied)
            .unwrap_or_else(|| Value::unknown(format!("cannot work out a value of the type `{}`", ty.key)))
    }

    fn known_construction(&mut self, ty: &Entity<'a>, arguments: &[Value<'a>]) -> Option<Value<'a>> {
        match (ty.symbols, arguments) {
            ([Symbol { kind: Kind::Enum { .. }, .. }], [value]) => Some(value.clone()),
            (_, [value]) if let Some(number) = value.converted(ty.name()) => Some(number),
            _ => self.engine_construction(ty, arguments),
        }
    }
}

/// A definition outside its class may name the class's template parameters otherwise.
fn definition_frame<'a>(symbol: &'a Symbol, entity: &Entity<'a>) -> Frame<'a> {
    let mut frame = Frame::of(symbol, Some(entity));
    let of_class = entity.bindings.iter().map(|(_, value)| value).filter(|_| symbol.qualified_in.is_some());
    let values = of_class.chain(&entity.arguments).cloned();
    frame.bindings.extend(symbol.template.iter().map(|(name, _)| name.as_str()).zip(values));
    frame
}

impl<'a> Frame<'a> {
    pub(super) fn declare(&mut self, variable: &'a Variable, value: Value<'a>) {
        self.locals.push(Local {
            name: variable.name.last(),
            ty: Some(&variable.ty),
            is_const: variable.is_const,
            value,
        });
    }

    fn local_at(&mut self, expr: &Expr) -> Option<&mut Local<'a>> {
        if let Expr::Name(name) = expr { self.local(name) } else { None }
    }

    /// Makes the local that an expression is a part of unknown.
    fn forget(&mut self, mut expr: &Expr, reason: &str) {
        loop {
            expr = match expr {
                Expr::Field(inner, _) | Expr::Unary(_, inner) => inner,
                Expr::Index(parts) => &parts[0],
                _ => return self.local_at(expr).into_iter().for_each(|local| local.forget(reason)),
            };
        }
    }
}

impl Local<'_> {
    pub(super) fn forget(&mut self, reason: &str) {
        if !self.is_const && !matches!(self.value, Value::Engine(_) | Value::Unknown(_)) {
            self.value = Value::unknown(format!("`{}` is not known: {reason}", self.name));
        }
    }
}
