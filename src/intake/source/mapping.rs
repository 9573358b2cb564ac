//! A jq program that turns one of a platform's records into events.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars};
use jaq_json::{Num, Val};

use super::shortcut::Shortcut;
use crate::contract::{Cause, Refusal};
use crate::intake::value::{Value, position, quoted};

/// Ends a program that never stops giving events.
const MAX_EVENTS: usize = 1000;
const MAX_DEPTH: usize = 127;

/// Without these, every instance makes the same of a record, and no secret can reach a topic.
const WITHHELD_FUNCTIONS: [&str; 2] = ["env", "now"];

pub struct Mapping {
    filter: Filter<JustLut<Val>>,
    shortcut: Option<Shortcut>,
}

impl Mapping {
    /// A mistake is named with its file, line and column.
    pub fn load(path: &Path) -> Result<Self> {
        let code = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mistake = |first: Option<(&str, String)>| {
            let (place, what) = first.unwrap_or((&code, "not a jq program".into()));
            let place = position(&code, load::span(&code, place).start.min(code.trim_end().len()));
            anyhow!("{}: {what} at {}{place}", path.display(), if place.starts_with("line") { "" } else { "line 1 " })
        };
        let (arena, definitions) = (Arena::default(), jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()));
        let modules = Loader::new(definitions).load(&arena, File { code: code.as_str(), path: () });
        let modules = modules.map_err(|files| mistake(files.into_iter().find_map(|(_, error)| syntax_error(error))))?;
        let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
        let functions = functions.filter(|(name, ..)| !WITHHELD_FUNCTIONS.contains(name));
        let filter = Compiler::default().with_funs(functions).with_global_vars(["$deleted"]).compile(modules);
        filter.map(|filter| Self { filter, shortcut: Shortcut::of(&code) }).map_err(|files| {
            let first = files.into_iter().flat_map(|(_, errors)| errors).next();
            mistake(first.map(|(name, kind)| (name, format!("there is no {} {}", kind.as_str(), quoted(name)))))
        })
    }

    /// Shows `take` each output.
    pub fn run(
        &self,
        row: Value,
        is_deleted: bool,
        take: &mut dyn FnMut(Value) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let mut outputs = Vec::new();
        if self.shortcut.as_ref().and_then(|shortcut| shortcut.run(&row, is_deleted, &mut outputs)).is_some() {
            return outputs.into_iter().try_for_each(take);
        }
        drop(outputs);
        let context = Ctx::<JustLut<Val>>::new(&self.filter.lut, Vars::new([Val::Bool(is_deleted)]));
        for (count, output) in self.filter.id.run((context, to_jq(row))).enumerate() {
            if count == MAX_EVENTS {
                return Err(Cause::TooLarge.because(format!("the mapping gives over {MAX_EVENTS} events")));
            }
            // The library's own way to unwrap this would end the process on `halt`.
            let output = output.map_err(|exception| match exception.get_err() {
                Ok(error) => Cause::InvalidEvent.because(format!("the mapping failed: {error}")),
                Err(_) => Cause::InvalidEvent.because("the mapping halted"),
            })?;
            take(from_jq(&output, MAX_DEPTH)?)?;
        }
        Ok(())
    }
}

fn syntax_error(error: load::Error<&str>) -> Option<(&str, String)> {
    match error {
        load::Error::Io(errors) => errors.into_iter().next(),
        load::Error::Lex(errors) => errors.first().map(|(wanted, at)| (*at, format!("expected {}", wanted.as_str()))),
        load::Error::Parse(errors) => errors.first().map(|(wanted, at)| (*at, format!("expected {}", wanted.as_str()))),
    }
}

fn to_jq(value: Value) -> Val {
    let text = |text: Cow<str>| Val::from(text.into_owned());
    match value {
        Value::Null => Val::Null,
        Value::Bool(flag) => Val::Bool(flag),
        Value::Number(number) => match number.as_i128() {
            Some(integer) => Val::Num(Num::from_integral(integer)),
            None => number.as_f64().map_or(Val::Null, Val::from),
        },
        Value::Text(written) => text(written),
        Value::Cell(written) => text(written.into()),
        Value::List(items) => items.into_iter().map(to_jq).collect(),
        Value::Object(members) => {
            Val::obj(members.into_iter().map(|(name, value)| (text(name), to_jq(value))).collect())
        }
    }
}

fn from_jq(value: &Val, depth_left: usize) -> Result<Value<'_>, Refusal> {
    let too_deep = || Cause::TooDeep.because(format!("the mapping's event is nested over {MAX_DEPTH} levels"));
    let inner = |value| from_jq(value, depth_left.checked_sub(1).ok_or_else(too_deep)?);
    let not_json = |what| Cause::InvalidEvent.because(format!("the mapping gave {what}, which JSON cannot hold"));
    Ok(match value {
        Val::Null => Value::Null,
        Val::Bool(flag) => Value::Bool(*flag),
        Val::Num(Num::Int(integer)) => Value::Number((*integer).into()),
        Val::Num(number) => Value::Number(number.to_string().parse().map_err(|_| not_json("a number"))?),
        Val::TStr(bytes) | Val::BStr(bytes) => {
            Value::Text(str::from_utf8(bytes).map_err(|error| Cause::NotUtf8.because(error))?.into())
        }
        Val::Arr(items) => Value::List(items.iter().map(inner).collect::<Result<_, _>>()?),
        Val::Obj(members) => {
            let member = |(name, value)| match inner(name)? {
                Value::Text(name) => Ok((name, inner(value)?)),
                _ => Err(not_json("a key")),
            };
            Value::Object(members.iter().map(member).collect::<Result<_, _>>()?)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROGRAMS: [&str; 7] = [
        include_str!("../../../examples/mappings/questions.jq"),
        include_str!("../../../examples/mappings/answers.jq"),
        r#"{a, "b": .b.c, c: (.a // .b // ""), d: {e: .["a"], f: true, g: null, h: 7, i: $deleted}}"#,
        r#"if .a == .b then 1 elif .a != "x" then 2, 3 elif $deleted then empty else false end"#,
        "select(.a) | select(.b.c? == 1) | {a}, {b}",
        ".a == 1, .a == null, .b // false",
        "{a: 1}, (select(.a == true) | .b), .a.c",
    ];
    const VALUES: [&str; 13] = [
        "null",
        "false",
        "true",
        "0",
        "1",
        "1.0",
        "18446744073709551615",
        r#""""#,
        r#""x""#,
        "[]",
        r#"[1, "x"]"#,
        r#"{"c": 1}"#,
        r#"{"c": 2, "c": 1}"#,
    ];

    fn load(program: &str) -> Mapping {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, program).unwrap();
        Mapping::load(file.path()).unwrap()
    }

    fn outputs(mapping: &Mapping, row: &str, is_deleted: bool) -> Result<Vec<Value<'static>>, String> {
        let mut outputs = Vec::new();
        let outcome = mapping.run(Value::parse(row, None).unwrap(), is_deleted, &mut |output| {
            outputs.push(output.into_owned());
            Ok(())
        });
        outcome.map(|()| outputs).map_err(|refusal| refusal.to_string())
    }

    #[test]
    fn the_shortcut_gives_what_the_interpreter_gives() {
        for program in PROGRAMS {
            let (quick, plain) = (load(program), Mapping { shortcut: None, ..load(program) });
            assert!(quick.shortcut.is_some(), "{program}");
            for (a, b) in VALUES.iter().flat_map(|a| VALUES.map(|b| (a, b))) {
                let row = format!(r#"{{"a": {a}, "b": {b}, "id": {a}, "accepted_id": {b}, "parent_id": {b}}}"#);
                for (row, is_deleted) in [(row.as_str(), false), (&row, true), (a, false)] {
                    assert_eq!(outputs(&quick, row, is_deleted), outputs(&plain, row, is_deleted), "{program}: {row}");
                }
            }
        }
    }

    #[test]
    fn other_programs_have_no_shortcut() {
        for program in ["{a: 1, a: 2}", r#""\n""#, ".[]", "{a} | {b}", "{a: (1, 2)}", "def true: 1; true", "{(.a): 1}"]
        {
            assert!(load(program).shortcut.is_none(), "{program}");
        }
    }
}
