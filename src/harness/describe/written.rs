//! Makes a case from its written form, for one permutation.

use std::path::Path;

use super::{Buffer, Case, Contents, Expect, Param, Permutation, Truth};
use crate::diagnostic::suggest;
use crate::domain::Expr;
use crate::harness::npy::NpyFile;
use crate::harness::{Number, Numbers, Problem, Storage};
use crate::manifest::Shader;
use crate::manifest::case::{Amount, BufferSyntax, CaseSyntax, ExpectSyntax, Nested};
use crate::manifest::toml_types::{OneOf, Plain};
use crate::{Digest, Value};

struct CaseReader<'a> {
    syntax: &'a CaseSyntax,
    permutation: &'a Permutation<'a>,
    /// What `npy` paths are relative to.
    folder: &'a Path,
}

/// The manifest's cases that apply to a permutation.
pub(crate) fn applying_to(shader: &Shader, id: u32) -> impl Iterator<Item = &CaseSyntax> {
    shader.cases.iter().filter_map(move |(condition, case)| {
        condition.as_ref().is_none_or(|condition| condition.holds(id) == Ok(true)).then_some(&case.value)
    })
}

/// Of the `.npy` files that the case names, only the headers are read.
pub(crate) fn case(syntax: &CaseSyntax, permutation: &Permutation, folder: &Path) -> Result<Case, Problem> {
    if let Some(flaw) = syntax.flaw() {
        return Err(Problem::case(flaw));
    }
    CaseReader { syntax, permutation, folder }.case().map_err(Problem::case)
}

fn within<'a>(table: &'a str, name: &'a str) -> impl FnOnce(String) -> String + 'a {
    move |cause| format!("in `{table}{name}`: {cause}")
}

impl CaseReader<'_> {
    fn case(&self) -> Result<Case, String> {
        let syntax = self.syntax;
        let mut groups = [1; 3];
        for (count, amount) in groups.iter_mut().zip(&syntax.groups) {
            *count = self.amount(amount).map_err(within("groups", ""))?;
        }
        let mut case = Case::new(&syntax.name, groups);
        if let Some(bytes) = &syntax.bytes {
            case.bytes = Some(self.amount(bytes).map_err(within("bytes", ""))?);
        }
        for (name, nested) in &syntax.params {
            case = case.param(name, self.param(nested).map_err(within("params.", name))?);
        }
        for (name, buffer) in &syntax.buffers {
            case = case.buffer(name, self.buffer(name, buffer).map_err(within("buffers.", name))?);
        }
        for (name, expect) in &syntax.expect {
            case = case.expect(name, self.expect(expect).map_err(within("expect.", name))?);
        }
        Ok(Case {
            samplers: syntax.samplers.clone(),
            optional: syntax.optional.clone(),
            nondeterministic: syntax.nondeterministic,
            ..case
        })
    }

    /// A parameter may be an expression too, but of dimensions and defines only, so none can refer to itself.
    fn evaluate(&self, expr: &Expr, may_use_params: bool) -> Result<i64, String> {
        let value = |(name, _): &(String, _)| match (
            self.permutation.value(name),
            self.permutation.define(name),
            self.syntax.params.get(name),
        ) {
            (Some(value), ..) => Ok(value.clone()),
            (_, Some(text), _) => Ok(Value::of_define(text)),
            (.., Some(Nested(OneOf::Plain(plain)))) if may_use_params => match self.number(plain, false)? {
                Number::Int(whole) => i64::try_from(whole).map(Value::Int).map_err(|error| error.to_string()),
                Number::Float(_) => Err(format!("`{name}` is not a whole number")),
            },
            _ => {
                let known = self
                    .permutation
                    .values()
                    .iter()
                    .map(|(name, _)| name)
                    .chain(self.permutation.defines().iter().map(|(name, _)| *name));
                Err(format!(
                    "`{name}` has no value here; {}",
                    suggest(name, known).unwrap_or_else(|| "the shader has no dimensions or defines".into())
                ))
            }
        };
        let values: Vec<Value> = expr.names().iter().map(value).collect::<Result<_, _>>()?;
        expr.number(&|name| values[name].clone()).map_err(|mistake| mistake.message)
    }

    fn amount<T: TryFrom<i64>>(&self, Amount(expr): &Amount) -> Result<T, String> {
        let number = self.evaluate(expr, true)?;
        number.try_into().map_err(|_| format!("{number} is not a possible count"))
    }

    fn number(&self, plain: &Plain, may_use_params: bool) -> Result<Number, String> {
        Ok(match plain {
            Plain::Bool(on) => (*on).into(),
            Plain::Int(whole) => Number::Int(*whole),
            Plain::Float(value) => (*value).into(),
            // JSON has no other way to write NaN and the infinities.
            Plain::Text(text)
                if let Some(special) = text.parse::<f64>().ok().filter(|value| !value.is_finite()) =>
            {
                special.into()
            }
            Plain::Text(text) => {
                self.evaluate(&Expr::parse(text).map_err(|mistake| mistake.message)?, may_use_params)?.into()
            }
        })
    }

    fn param(&self, Nested(nested): &Nested) -> Result<Param, String> {
        match nested {
            OneOf::Plain(plain) => self.number(plain, false).map(Param::Number),
            OneOf::List(items) => {
                items.iter().map(|item| self.param(item)).collect::<Result<_, _>>().map(Param::List)
            }
            OneOf::Table(table) => table
                .iter()
                .map(|(name, item)| Ok((name.clone(), self.param(item)?)))
                .collect::<Result<_, _>>()
                .map(Param::Table),
        }
    }

    fn flatten(&self, items: &[Nested], numbers: &mut Vec<Number>) -> Result<(), String> {
        for Nested(item) in items {
            match item {
                OneOf::Plain(plain) => numbers.push(self.number(plain, true)?),
                OneOf::List(items) => self.flatten(items, numbers)?,
                OneOf::Table(_) => {
                    return Err(
                        "write a struct as an array of its numbers, in the order of its members".into()
                    );
                }
            }
        }
        Ok(())
    }

    fn numbers(&self, values: &[Nested]) -> Result<Numbers, String> {
        let mut numbers = Vec::new();
        self.flatten(values, &mut numbers)?;
        Ok(numbers.into())
    }

    fn file(&self, path: &str) -> Result<NpyFile, String> {
        NpyFile::open(&self.folder.join(path.replace('\\', "/"))).map_err(|error| error.to_string())
    }

    fn buffer(&self, name: &str, syntax: &BufferSyntax) -> Result<Buffer, String> {
        let random = |min: Option<f64>, max: Option<f64>, seed: Option<u64>| {
            if min.zip(max).is_some_and(|(min, max)| min > max)
                || [min, max].iter().flatten().any(|bound| !bound.is_finite())
            {
                return Err("`random` needs a finite range whose min is not above its max".to_owned());
            }
            let of_names = || Storage::U64.read(&Digest::of_value(&(&self.syntax.name, name)).0);
            Ok(Contents::Random {
                min,
                max,
                seed: seed.unwrap_or_else(of_names).wrapping_add(self.permutation.seed()),
            })
        };
        let contents = match (&syntax.values, &syntax.npy, &syntax.fill, &syntax.random) {
            (Some(values), ..) => Contents::Numbers(self.numbers(values)?),
            (_, Some(path), ..) => Contents::File(self.file(path)?),
            (.., Some(fill), _) => Contents::Fill(self.number(fill, true)?),
            (.., Some(OneOf::Plain(Plain::Int(seed)))) => random(None, None, Some(*seed as u64))?,
            (.., Some(OneOf::Plain(_))) => random(None, None, None)?,
            (.., Some(OneOf::List([min, max]))) => random(Some(*min), Some(*max), None)?,
            (.., Some(OneOf::Table(range))) => random(range.min, range.max, range.seed)?,
            (None, None, None, None) => Contents::Output,
        };
        Ok(Buffer {
            contents,
            len: syntax.len.as_ref().map(|len| self.amount(len)).transpose()?,
            size: syntax.size.iter().flatten().map(|side| self.amount(side)).collect::<Result<_, _>>()?,
            storage: syntax.storage,
            channels: syntax.channels,
            counter: syntax.counter.unwrap_or(0),
        })
    }

    fn expect(&self, syntax: &ExpectSyntax) -> Result<Expect, String> {
        let truth = match (&syntax.values, &syntax.npy, &syntax.permutation) {
            (Some(values), ..) => Some(Truth::Numbers(self.numbers(values)?)),
            (_, Some(path), _) => Some(Truth::File(self.file(path)?)),
            (.., Some(written)) => {
                let mut values = Vec::new();
                for (name, plain) in written {
                    values.push((
                        name.clone(),
                        plain.to_value().ok_or_else(|| format!("`{name}` has no such value"))?,
                    ));
                }
                Some(Truth::Permutation(values))
            }
            (None, None, None) => None,
        };
        let ExpectSyntax { counter, ulp, abs, rel, unordered, .. } = *syntax;
        Ok(Expect {
            truth,
            counter,
            ulp: ulp.unwrap_or(0),
            abs: abs.unwrap_or(0.0),
            rel: rel.unwrap_or(0.0),
            bounds: Vec::new(),
            unordered,
        })
    }
}
