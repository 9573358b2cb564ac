//! The `<row/>` elements of a dump's XML file.

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quick_xml::XmlVersion;
use quick_xml::events::Event;
use quick_xml::events::attributes::Attribute;

use crate::intake::value::Value;
use crate::intake::{BadLines, Input, Reporter, spelling};

const MAX_TAG_BYTES: u64 = 16 * 1024 * 1024;

pub struct Row<'a> {
    pub line: u64,
    attributes: Vec<Attribute<'a>>,
}

impl Row<'_> {
    /// Empty if the attribute is absent.
    pub fn text(&self, name: &str) -> Result<Cow<'_, str>> {
        let Some(found) = self.attributes.iter().find(|attribute| attribute.key.as_ref() == name) else {
            return Ok("".into());
        };
        let text = found.normalized_value(XmlVersion::Implicit1_0).or_else(|_| {
            let mended = Attribute { key: found.key, value: mend_references(&found.value).into() };
            mended.normalized_value(XmlVersion::Implicit1_0).map(|text| text.into_owned().into())
        });
        text.map_err(|error| anyhow!("{name}: {error}"))
    }

    pub fn optional<T: spelling::Read>(&self, name: &str) -> Result<Option<T>> {
        match self.text(name)?.trim() {
            "" => Ok(None),
            text => T::read(&mut Value::Cell(text)).map_err(|error| anyhow!("{name}: {error}")),
        }
    }

    pub fn required<T: spelling::Read>(&self, name: &str) -> Result<T> {
        self.optional(name)?.with_context(|| format!("the row has no {name}"))
    }
}

/// SQL Server writes an emoji as a reference to each of its two UTF-16 halves, which XML does not allow.
fn mend_references(text: &str) -> String {
    let mut pieces = text.split("&#");
    let mut units = Vec::from_iter(pieces.next().unwrap_or_default().encode_utf16());
    for piece in pieces {
        let half = piece.split_once(';').and_then(|(number, rest)| {
            let unit = number.strip_prefix('x').map_or_else(|| number.parse(), |hex| u16::from_str_radix(hex, 16));
            unit.ok().filter(|&unit| unit == 0 || char::from_u32(unit.into()).is_none()).map(|unit| (unit, rest))
        });
        match half {
            Some((unit, rest)) => units.extend([unit].into_iter().chain(rest.encode_utf16())),
            None => units.extend("&#".encode_utf16().chain(piece.encode_utf16())),
        }
    }
    String::from_utf16_lossy(&units)
}

/// Shows `visit` each row, and reports those that are broken or that it refuses.
///
/// XML allows no `<` inside a tag, so the file is cut at each one and the tags are parsed apart. A row with a missing
/// quote then costs that row alone.
pub fn for_each(path: &Path, bad_lines: &BadLines, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<Reporter> {
    let Input { mut reader, reporter, .. } = Input::open(path, bad_lines)?;
    let (mut piece, mut line, mut in_comment, mut closed) = (Vec::new(), 1, false, false);
    loop {
        piece.clear();
        piece.push(b'<');
        let read = reader.by_ref().take(MAX_TAG_BYTES).read_until(b'<', &mut piece);
        match read.with_context(|| format!("cannot read {}", reporter.name))? as u64 {
            0 => break,
            MAX_TAG_BYTES => bail!("{}:{line}: a tag is longer than {MAX_TAG_BYTES} bytes", reporter.name),
            _ => {}
        }
        if in_comment || piece.starts_with(b"<!--") {
            in_comment = memchr::memmem::find(&piece, b"-->").is_none();
        } else if piece.starts_with(b"<row") && !piece.get(4).is_some_and(u8::is_ascii_alphanumeric) {
            closed = false;
            super::report(parse(&piece, line, &mut visit), &reporter, line)?;
        } else {
            closed = piece.starts_with(b"</") || piece.trim_ascii_end().ends_with(b"/>");
        }
        line += memchr::memchr_iter(b'\n', &piece).count() as u64;
    }
    if !closed {
        reporter.refuse(line, "the file ends before its closing tag, so rows may be missing");
    }
    Ok(reporter)
}

fn parse(piece: &[u8], line: u64, visit: &mut impl FnMut(&Row) -> Result<()>) -> Result<()> {
    let mut xml = quick_xml::Reader::from_str(str::from_utf8(piece).context("not UTF-8")?);
    let Ok(Event::Empty(tag) | Event::Start(tag)) = xml.read_event() else {
        bail!("the row is cut short, or has a stray quote or `<`");
    };
    let attributes: Vec<_> = tag.attributes().collect::<Result<_, _>>()?;
    ensure!(!attributes.is_empty(), "the row has no attributes");
    visit(&Row { line, attributes })
}
