//! Files of a platform's own JSON: documents one after another or in a list, indented or not.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Timeline, discourse, github, report};
use crate::intake::records::MAX_ROW_BYTES;
use crate::intake::{BadLines, Input, Warning};

const FIRST_LOOK_BYTES: usize = 64 * 1024;
const NEITHER: &str = "this is neither a Discourse topic nor GitHub's discussions";

/// Reads one document, and says through the last argument what it leaves out.
type ReadDocument = fn(Value, &Timeline, &dyn Fn(&'static str)) -> Result<()>;

fn reader_of(document: &Value) -> Option<ReadDocument> {
    let has = |path| document.pointer(path).is_some();
    match () {
        _ if has("/post_stream") => Some(discourse::read),
        _ if has("/action") && has("/discussion/id") => Some(github::read_webhook),
        _ if has("/data/repository") => Some(github::read_page),
        _ if has("/databaseId") || has("/comments/nodes") || has("/comments/edges") => Some(github::read_discussion),
        _ => None,
    }
}

/// Whether the input starts with a platform's document. It is handed back unread.
pub fn recognise(mut input: Input) -> Result<(bool, Input)> {
    let (mut start, name) = (Vec::new(), input.reporter.name.clone());
    let is_export = loop {
        let more = start.len().max(FIRST_LOOK_BYTES) as u64;
        let read =
            input.reader.by_ref().take(more).read_to_end(&mut start).with_context(|| format!("cannot read {name}"))?;
        let json = start.trim_ascii_start();
        let first = serde_json::Deserializer::from_slice(json.strip_prefix(b"[").unwrap_or(json)).into_iter().next();
        match first {
            Some(Ok(document)) => break reader_of(&document).is_some(),
            Some(Err(error)) if !error.is_eof() => break false,
            _ if read == 0 || start.len() > MAX_ROW_BYTES => break false,
            _ => {}
        }
    };
    let reader =
        BufReader::with_capacity(input.reader.capacity(), Box::new(Cursor::new(start).chain(input.reader)) as _);
    Ok((is_export, Input { reader, ..input }))
}

/// Reads the JSON files of a folder and of those below it.
pub fn read_folder(folder: &Path, timeline: &Timeline, bad_lines: &BadLines) -> Result<()> {
    let (mut pending, mut has_files) = (vec![folder.to_owned()], false);
    while let Some(folder) = pending.pop() {
        let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
        let mut paths: Vec<PathBuf> = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
        paths.sort();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let unpacked = name.trim_end_matches(".gz").trim_end_matches(".zst");
            if name.starts_with('.') {
                continue;
            } else if path.is_dir() {
                // A link may lead back up.
                pending.extend((!path.is_symlink()).then_some(path));
            } else if unpacked.ends_with(".json") || unpacked.ends_with(".jsonl") {
                has_files = true;
                read(Input::open(&path, bad_lines)?, timeline)?;
            }
        }
    }
    ensure!(has_files, "{} holds no Posts.xml, and no JSON files", folder.display());
    Ok(())
}

/// Holds one document at a time. After broken JSON no next one can be found, so the file ends there.
pub fn read(Input { reader, reporter, .. }: Input, timeline: &Timeline) -> Result<()> {
    let (progress, mut failure) = (Progress::default(), None);
    let mut parser = serde_json::Deserializer::from_reader(Counted(reader, &progress));
    let mut visit = |document: Value| {
        let line = progress.start_next();
        let warn = |warning| reporter.warn(line, Warning::Other(warning));
        let outcome = reader_of(&document).context(NEITHER).and_then(|read| read(document, timeline, &warn));
        failure = report(outcome, &reporter, line).err();
        failure.is_none()
    };
    let broken = loop {
        if parser.end().is_ok() {
            break None;
        }
        progress.start_next();
        if let Err(error) = parser.deserialize_any(Documents(&mut visit)) {
            break Some(error);
        }
    };
    match (failure, broken) {
        (Some(failure), _) => return Err(failure),
        (None, Some(error)) => {
            reporter.refuse(progress.line_breaks.get() + 1, format_args!("{error}; the rest is skipped"))
        }
        (None, None) => {}
    }
    Ok(())
}

pub fn parse<T: DeserializeOwned>(document: Value) -> Result<T> {
    serde_path_to_error::deserialize(document).map_err(|error| anyhow!("{error}"))
}

#[derive(Default)]
struct Progress {
    line_breaks: Cell<u64>,
    /// Of the document that is being read.
    breaks_before: Cell<u64>,
    bytes: Cell<usize>,
}

impl Progress {
    /// Gives the line at which the last document started.
    fn start_next(&self) -> u64 {
        self.bytes.set(0);
        self.breaks_before.replace(self.line_breaks.get()) + 1
    }
}

struct Counted<'a, R>(R, &'a Progress);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (read, Progress { line_breaks, bytes, .. }) = (self.0.read(buffer)?, self.1);
        line_breaks.update(|count| count + buffer[..read].iter().filter(|&&byte| byte == b'\n').count() as u64);
        bytes.update(|count| count + read);
        match bytes.get() > MAX_ROW_BYTES {
            true => Err(io::Error::other(format!("a document is over {MAX_ROW_BYTES} bytes"))),
            false => Ok(read),
        }
    }
}

/// Shows a function an object, or each item of a list, for as long as it asks for more.
struct Documents<'a>(&'a mut dyn FnMut(Value) -> bool);

impl Documents<'_> {
    fn show<E: de::Error>(&mut self, document: Value) -> Result<(), E> {
        if (self.0)(document) { Ok(()) } else { Err(E::custom("stopped")) }
    }
}

impl<'de> Visitor<'de> for Documents<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, object: A) -> Result<(), A::Error> {
        self.show(Value::deserialize(MapAccessDeserializer::new(object))?)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        while let Some(document) = list.next_element()? {
            self.show(document)?;
        }
        Ok(())
    }
}
