//! What was passed over in input that was otherwise read. Each thing is mentioned once, however often it comes.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::HashSet;
use foldhash::fast::FixedState;
use parking_lot::RwLock;
use strum::VariantNames;

use super::fields::Misread;
use super::names;
use super::value::quoted;
use crate::contract::Change;

/// How many unknown types get a warning, and how many other things. Input with endless new names gets no more.
const MAX_WARNINGS: usize = 100;
const MAX_TYPE_BYTES: usize = 64;

pub enum Warning<'a> {
    UnknownType(&'a str),
    /// `absent` are the fields that it might have been meant for.
    Unread {
        name: &'a str,
        within: &'static str,
        absent: &'a [&'static str],
    },
    /// A time that the command can do without.
    IgnoredTime(&'a Misread),
    Other(&'static str),
}

impl fmt::Display for Warning<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::UnknownType(kind) => {
                // Anything but a name could be a post's text, which must stay out of logs.
                let is_name = kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-:".contains(&byte));
                let kind = if is_name && kind.len() <= MAX_TYPE_BYTES { quoted(kind) } else { "(no name)".into() };
                write!(f, "events of type {kind} are skipped; the types are {}", Change::VARIANTS.join(", "))
            }
            Self::Unread { name, within, absent } => {
                write!(f, "{} is ignored in {within}", quoted(name))?;
                names::likely(name, absent).map_or(Ok(()), |likely| write!(f, "; did you mean \"{likely}\"?"))
            }
            Self::IgnoredTime(misread) => write!(f, "times like this one are ignored: {misread}"),
            Self::Other(warning) => f.write_str(warning),
        }
    }
}

/// The warnings that have been given.
#[derive(Default)]
pub struct Given {
    types: RwLock<HashSet<u64>>,
    others: RwLock<HashSet<u64>>,
}

impl Given {
    /// Whether this one should be given now.
    pub fn add(&self, warning: &Warning) -> bool {
        let (given, subject) = match *warning {
            Warning::UnknownType(kind) => (&self.types, (kind, "")),
            Warning::Unread { name, within, .. } => (&self.others, (name, within)),
            Warning::IgnoredTime(_) => (&self.others, ("", "")),
            Warning::Other(warning) => (&self.others, ("", warning)),
        };
        let subject = FixedState::default().hash_one(subject);
        let is_new = |given: &HashSet<u64>| given.len() < MAX_WARNINGS && !given.contains(&subject);
        let seems_new = is_new(&given.read());
        seems_new && given.write().insert(subject)
    }
}

/// The daemon's warnings. A field of the platform's own gets none, unless it looks meant for one of ours.
pub fn log_once(warning: Warning) {
    static GIVEN: LazyLock<Given> = LazyLock::new(Given::default);
    if !GIVEN.add(&warning) {
        return;
    }
    match warning {
        Warning::Unread { name, absent, .. } if names::likely(name, absent).is_none() => {}
        // Its message quotes the value.
        Warning::IgnoredTime(_) => tracing::warn!("a request has a time that cannot be read, which is ignored"),
        warning => tracing::warn!("{warning}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_unknown_types_get_few_warnings_and_crowd_out_no_others() {
        let given = Given::default();
        let count = (0..1000).filter(|number| given.add(&Warning::UnknownType(&(number / 2).to_string()))).count();
        assert_eq!(count, MAX_WARNINGS);
        assert!(given.add(&Warning::Other("another")));
    }
}
