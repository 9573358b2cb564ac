//! Subjectivity clues: a short list of our own, or the format of Wilson, Wiebe and Hoffmann's MPQA list (2005).

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use harper_brill::UPOS;
use serde::{Deserialize, Serialize};

use crate::intake::{BadLines, Input};

/// A set of parts of speech, a bit for each.
type Parts = u32;

const ANY_PART: Parts = Parts::MAX;

/// Words in lower case, with the parts of speech in which each is a clue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lexicon(BTreeMap<String, Parts>);

impl Lexicon {
    /// The clues in this file, or the built-in ones.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        path.map_or_else(|| Ok(Self::built_in()), Self::load)
    }

    pub fn built_in() -> Self {
        let mut lexicon = Self::default();
        include_str!("clues.txt").split_whitespace().for_each(|word| lexicon.add(word, ANY_PART, true));
        lexicon
    }

    /// Each line is an MPQA entry, or one word.
    fn load(path: &Path) -> Result<Self> {
        let mut lexicon = Self::default();
        for (number, line) in (1..).zip(Input::open(path, &BadLines::default())?.reader.lines()) {
            let added = line
                .map_err(Into::into)
                .and_then(|line| line.to_lowercase().split('\r').try_for_each(|entry| lexicon.add_line(entry)));
            added.with_context(|| format!("{}:{number}", path.display()))?;
        }
        ensure!(!lexicon.0.is_empty(), "{} holds no clues", path.display());
        Ok(lexicon)
    }

    /// A word that the tagger does not know may be any part of speech.
    pub fn has(&self, word: &str, tag: Option<UPOS>) -> bool {
        self.0.get(word).is_some_and(|parts| parts & tag.map_or(ANY_PART, part) != 0)
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        let field = |name| line.split_whitespace().find_map(|field| field.strip_prefix(name));
        let parts = match field("pos1=") {
            Some("adj") => part(UPOS::ADJ),
            Some("adverb") => part(UPOS::ADV),
            Some("noun") => part(UPOS::NOUN),
            Some("verb") => part(UPOS::VERB) | part(UPOS::AUX),
            Some("anypos") | None => ANY_PART,
            Some(other) => bail!("pos1 is `{other}`, not adj, adverb, noun, verb or anypos"),
        };
        match (field("word1="), line.trim()) {
            (Some(word), _) => self.add(word, parts, matches!(field("stemmed1="), Some("y" | "1"))),
            (None, "") => {}
            (None, word) if word.chars().all(|c| c.is_alphanumeric() || "'-".contains(c)) => {
                self.add(word, ANY_PART, false);
            }
            (None, _) => bail!("a clue is one word, or an MPQA entry with `word1=`"),
        }
        Ok(())
    }

    fn add(&mut self, word: &str, parts: Parts, inflect: bool) {
        for form in inflections(word).filter(|_| inflect).chain([word.to_owned()]) {
            *self.0.entry(form).or_default() |= parts;
        }
    }
}

fn part(tag: UPOS) -> Parts {
    1 << tag as u32
}

/// The regular forms of an English word, along with some misspellings that do no harm.
fn inflections(word: &str) -> impl Iterator<Item = String> {
    let doubled = word.chars().chain(word.chars().last()).collect();
    let stem = match word.strip_suffix('y') {
        Some(stem) => format!("{stem}i"),
        None => word.strip_suffix('e').map_or(doubled, str::to_owned),
    };
    let forms = [word.to_owned(), stem].map(|stem| ["es", "ed", "ing"].map(|ending| format!("{stem}{ending}")));
    forms.into_iter().flatten().chain([format!("{word}s")])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> Result<Lexicon> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Lexicon::load(file.path())
    }

    #[test]
    fn mpqa_entries_match_by_form_and_part_of_speech() {
        let lexicon = load(
            "\u{feff}type=strongsubj len=1 word1=praise pos1=verb stemmed1=y stray priorpolarity=positive\r\n\n\
             type=weaksubj len=1 word1=odd pos1=anypos stemmed1=n\rSplendid\n",
        )
        .unwrap();
        assert!(["praise", "praises", "praised", "praising"].iter().all(|word| lexicon.has(word, Some(UPOS::VERB))));
        assert!(!lexicon.has("praise", Some(UPOS::NOUN)) && lexicon.has("praise", None));
        assert!(lexicon.has("odd", Some(UPOS::ADJ)) && !lexicon.has("odds", None));
        assert!(lexicon.has("splendid", Some(UPOS::ADJ)));
    }

    #[test]
    fn another_kind_of_file_is_refused_by_line() {
        let error = format!("{:#}", load("good\nword,score\n").unwrap_err());
        assert!(error.contains(":2: a clue is one word"), "{error}");
        assert!(load("\n").is_err());
    }
}
