//! Runs the jq programs that only pick fields and choose between events, as most mappings do, without jq's interpreter.
//!
//! The interpreter copies the row, and builds an object for each field of an event, which costs more than deciding the
//! event does. Any other program, and any row for which the outcome is not plain, is left to it.

use std::borrow::Cow;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::ops::Cmp;
use jaq_core::path::Part;

use crate::intake::value::Value;

/// A filter with any number of outputs.
pub enum Shortcut {
    One(Expression),
    Several(Vec<Self>),
    If(Expression, Box<[Self; 2]>),
}

/// A filter with exactly one output.
pub enum Expression {
    Constant(Value<'static>),
    IsDeleted,
    Path(Vec<String>),
    Object(Vec<(String, Self)>),
    Alternative(Box<[Self; 2]>),
    /// Whether their equality is as given.
    Equal(Box<[Self; 2]>, bool),
}

impl Shortcut {
    pub fn of(program: &str) -> Option<Self> {
        Self::compile(&jaq_core::load::parse(program, |parser| parser.term())?)
    }

    fn compile(term: &Term<&str>) -> Option<Self> {
        let branch = |condition, branches| Some(Self::If(Expression::compile(condition)?, Box::new(branches)));
        match term {
            Term::Call("empty", arguments) if arguments.is_empty() => Some(Self::Several(Vec::new())),
            Term::BinOp(first, BinaryOp::Comma, rest) => {
                Some(Self::Several(vec![Self::compile(first)?, Self::compile(rest)?]))
            }
            Term::BinOp(first, BinaryOp::Pipe(None), rest) => match &**first {
                Term::Call("select", arguments) if arguments.len() == 1 => {
                    branch(&arguments[0], [Self::compile(rest)?, Self::Several(Vec::new())])
                }
                _ => None,
            },
            Term::IfThenElse(cases, Some(last)) => {
                let mut cases = cases.iter().rev();
                cases.try_fold(Self::compile(last)?, |rest, (test, then)| branch(test, [Self::compile(then)?, rest]))
            }
            _ => Expression::compile(term).map(Self::One),
        }
    }

    /// Adds its outputs. Nothing means that they are void, and that the interpreter must decide.
    pub fn run<'a>(&'a self, row: &'a Value, is_deleted: bool, outputs: &mut Vec<Value<'a>>) -> Option<()> {
        match self {
            Self::One(expression) => expression.evaluate(row, is_deleted).map(|output| outputs.push(output)),
            Self::Several(parts) => parts.iter().try_for_each(|part| part.run(row, is_deleted, outputs)),
            Self::If(condition, branches) => {
                let [then, otherwise] = &**branches;
                if holds(&condition.evaluate(row, is_deleted)?) { then } else { otherwise }
                    .run(row, is_deleted, outputs)
            }
        }
    }
}

impl Expression {
    fn compile(term: &Term<&str>) -> Option<Self> {
        let both = |left, right| Some(Box::new([Self::compile(left)?, Self::compile(right)?]));
        Some(match term {
            Term::Str(..) => Self::Constant(Value::Text(text(term)?.into())),
            Term::Num(digits) => Self::Constant(Value::Number(digits.parse::<u32>().ok()?.into())),
            Term::Call("null", arguments) if arguments.is_empty() => Self::Constant(Value::Null),
            Term::Call(name, arguments) if arguments.is_empty() => Self::Constant(Value::Bool(name.parse().ok()?)),
            Term::Var("$deleted") => Self::IsDeleted,
            Term::Path(start, path) if matches!(**start, Term::Id) => {
                let names = path.0.iter().map(|(part, _)| if let Part::Index(name) = part { text(name) } else { None });
                Self::Path(names.collect::<Option<_>>()?)
            }
            Term::Obj(entries) => {
                let mut members: Vec<(String, Self)> = Vec::new();
                for (name, value) in entries {
                    let name = text(name).filter(|name| members.iter().all(|(known, _)| known != name))?;
                    let value = value.as_ref().map_or_else(|| Some(Self::Path(vec![name.clone()])), Self::compile)?;
                    members.push((name, value));
                }
                Self::Object(members)
            }
            Term::BinOp(left, BinaryOp::Alt, right) => Self::Alternative(both(left, right)?),
            Term::BinOp(left, BinaryOp::Cmp(Cmp::Eq), right) => Self::Equal(both(left, right)?, true),
            Term::BinOp(left, BinaryOp::Cmp(Cmp::Ne), right) => Self::Equal(both(left, right)?, false),
            _ => return None,
        })
    }

    fn evaluate<'a>(&'a self, row: &'a Value, is_deleted: bool) -> Option<Value<'a>> {
        let evaluate = |part: &'a Self| part.evaluate(row, is_deleted);
        match self {
            Self::Constant(value) => borrowed(value),
            Self::IsDeleted => Some(Value::Bool(is_deleted)),
            Self::Path(names) => borrowed(names.iter().try_fold(row, |value, name| member(value, name))?),
            Self::Object(parts) => {
                let mut members = Vec::with_capacity(parts.len());
                for (name, part) in parts {
                    members.push((Cow::Borrowed(name.as_str()), evaluate(part)?));
                }
                Some(Value::Object(members))
            }
            Self::Alternative(parts) => match evaluate(&parts[0])? {
                first if holds(&first) => Some(first),
                _ => evaluate(&parts[1]),
            },
            Self::Equal(parts, wanted) => {
                let (left, right) = (evaluate(&parts[0])?, evaluate(&parts[1])?);
                let is_plain = |value: &Value| !matches!(value, Value::List(_) | Value::Object(_));
                (is_plain(&left) || is_plain(&right)).then(|| Value::Bool((left == right) == *wanted))
            }
        }
    }
}

/// A string with no escapes, and nothing interpolated.
fn text(term: &Term<&str>) -> Option<String> {
    let Term::Str(None, parts) = term else { return None };
    parts.iter().map(|part| if let StrPart::Str(text) = part { Some(*text) } else { None }).collect()
}

fn holds(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false))
}

/// Of two members with one name, jq keeps the last.
fn member<'v, 'a>(value: &'v Value<'a>, name: &str) -> Option<&'v Value<'a>> {
    match value {
        Value::Null => Some(value),
        Value::Object(members) => {
            Some(members.iter().rfind(|(known, _)| known == name).map_or(&Value::Null, |it| &it.1))
        }
        _ => None,
    }
}

/// Nothing for a fraction or a whole object, which jq has its own ways to compare and to write.
fn borrowed<'a>(value: &'a Value) -> Option<Value<'a>> {
    Some(match value {
        Value::Null => Value::Null,
        Value::Bool(flag) => Value::Bool(*flag),
        Value::Number(number) => Value::Number(number.as_i64()?.into()),
        Value::Text(text) => Value::Text(Cow::Borrowed(text)),
        Value::List(items) => Value::List(items.iter().map(borrowed).collect::<Option<_>>()?),
        Value::Cell(_) | Value::Object(_) => return None,
    })
}
