//! Searches a post for any of a list of phrases.
//!
//! The phrases become one automaton. Each of its steps waits for the one before, so a text is cut into lanes that are
//! stepped side by side (speculative matching: Luchaup et al., 2009), which is several times as quick as one search.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson;
use regex_automata::util::pool::Pool;
use regex_automata::util::{start, syntax};
use serde::Deserialize;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::load::list;

/// What may stand between two words, and for an apostrophe, in text that still has its markup.
const GAP: &str = r"(?:[\s*_]|&nbsp;|</?(?-u:[a-z])+>)+";
const APOSTROPHE: &str = "(?:['’]|&#39;|&#x27;)?";

const MAX_AUTOMATON_BYTES: usize = 10 << 20;

/// About as many as the processor has registers for.
const LANES: usize = 6;
/// Each lane reads this many bytes of the next one's, after which the two are nearly always in the same state.
const OVERLAP: usize = 10;
/// No UTF-8 has this byte, so no phrase reaches across it.
const END: u8 = 0xff;

/// Whole words in any letter case, with any white space between them. A `*` stands for the rest of a word.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct Phrases(Option<Arc<Pool<Search, NewSearch>>>);

type Lanes = [LazyStateID; LANES];
type NewSearch = Box<dyn Fn() -> Search + Send + Sync + std::panic::UnwindSafe + std::panic::RefUnwindSafe>;

#[derive(Deserialize)]
struct Written(#[serde(deserialize_with = "list")] Vec<String>);

impl TryFrom<Written> for Phrases {
    type Error = anyhow::Error;

    fn try_from(written: Written) -> Result<Self> {
        Self::new(written.0.iter().map(String::as_str))
    }
}

impl Phrases {
    pub fn new<'a>(phrases: impl Iterator<Item = &'a str>) -> Result<Self> {
        // Phrases that start alike share that start, which makes each state far quicker to work out.
        let mut by_start = BTreeMap::<_, Vec<_>>::new();
        for (start, rest) in phrases.map(str::trim).filter(|phrase| !phrase.is_empty()).map(pattern) {
            by_start.entry(start).or_default().push(rest);
        }
        if by_start.is_empty() {
            return Ok(Self(None));
        }
        let patterns = Vec::from_iter(by_start.iter().map(|(start, rests)| format!("{start}(?:{})", rests.join("|"))));
        let automaton = DFA::builder()
            .syntax(syntax::Config::new().case_insensitive(true))
            .thompson(thompson::Config::new().nfa_size_limit(Some(MAX_AUTOMATON_BYTES)))
            .configure(DFA::config().skip_cache_capacity_check(true))
            .build(&patterns.join("|"))
            .map_err(|_| anyhow::anyhow!("the phrases are too many or too long"))?;
        let new = move || Search { states: automaton.create_cache(), automaton: automaton.clone(), text: Vec::new() };
        Ok(Self(Some(Arc::new(Pool::new(Box::new(new))))))
    }

    pub fn occur_in(&self, texts: [&str; 2]) -> bool {
        self.0.as_ref().is_some_and(|searches| searches.get().finds(texts))
    }
}

/// In two parts: for its first character, and for the rest.
fn pattern(phrase: &str) -> (String, String) {
    // Scripts without spaces have no word boundaries, and the automaton knows only the ASCII kind.
    let boundary =
        |end: Option<char>| if end.is_some_and(|end| end.is_ascii_alphanumeric()) { r"(?-u:\b)" } else { "" };
    let (first, last) = (boundary(phrase.chars().next()), boundary(phrase.chars().next_back()));
    let escaped = regex_syntax::escape(&composed(phrase.trim_end_matches('*'))).replace(r"\*", r"\S*");
    let words = Vec::from_iter(escaped.split_whitespace()).join(GAP).replace(['\'', '’'], APOSTROPHE);
    let (letter, rest) = words.split_at(words.chars().next().filter(|c| c.is_alphabetic()).map_or(0, char::len_utf8));
    (format!("{first}{letter}"), format!("{rest}{last}"))
}

/// The two ways to write é must match each other.
fn composed(text: &str) -> Cow<'_, str> {
    // Latin letters and Chinese characters never change, which saves looking them up.
    let doubtful = text.chars().filter(|c| !matches!(c, ..'\u{300}' | '\u{4e00}'..='\u{9fff}'));
    if text.is_ascii() || is_nfc_quick(doubtful) == IsNormalized::Yes { text.into() } else { text.nfc().collect() }
}

/// One thread's automaton, whose states are worked out as they are first met.
#[derive(Debug)]
struct Search {
    automaton: DFA,
    states: Cache,
    text: Vec<u8>,
}

impl Search {
    fn finds(&mut self, texts: [&str; 2]) -> bool {
        self.text.clear();
        for text in texts {
            self.text.extend(composed(text).as_bytes());
            self.text.push(END);
        }
        // The automaton reports a match one byte late.
        let lane_bytes = self.text.len().div_ceil(LANES).max(OVERLAP);
        self.text.resize(LANES * lane_bytes + OVERLAP, END);
        self.rule_out(lane_bytes).is_none() && self.finds_in_one_lane()
    }

    /// Succeeds only if no phrase occurs.
    fn rule_out(&mut self, lane_bytes: usize) -> Option<()> {
        let start = self.start();
        let after_overlap = self.advance([start; LANES], lane_bytes, 0..OVERLAP)?;
        let lanes = self.advance(after_overlap, lane_bytes, OVERLAP..OVERLAP + lane_bytes)?;
        // From a state that they share, the later lane went on just as the earlier one would have.
        (lanes[..LANES - 1] == after_overlap[1..]).then_some(())
    }

    /// Takes each lane over these of its bytes. It gives up at a match, or if the states had to be forgotten.
    fn advance(&mut self, mut lanes: Lanes, lane_bytes: usize, mut bytes: Range<usize>) -> Option<Lanes> {
        let forgotten = self.states.clear_count();
        loop {
            (lanes, bytes.start) = self.follow_known_steps(lanes, lane_bytes, bytes.clone());
            let Some(at) = bytes.next() else { return Some(lanes) };
            for (state, &byte) in lanes.iter_mut().zip(self.text[at..].iter().step_by(lane_bytes)) {
                let next = self.automaton.next_state(&mut self.states, *state, byte).ok();
                *state = next.filter(|next| !next.is_tagged() && self.states.clear_count() == forgotten)?;
            }
        }
    }

    /// Gives the lanes and their place before the first step that matches or has yet to be worked out.
    #[inline(never)]
    fn follow_known_steps(&self, mut lanes: Lanes, lane_bytes: usize, bytes: Range<usize>) -> (Lanes, usize) {
        let texts: [&[u8]; LANES] = std::array::from_fn(|lane| &self.text[lane * lane_bytes..][..bytes.end]);
        for at in bytes.clone() {
            let next = |lane: usize| self.automaton.next_state_untagged(&self.states, lanes[lane], texts[lane][at]);
            let next = std::array::from_fn(next);
            if next.iter().any(LazyStateID::is_tagged) {
                return (lanes, at);
            }
            lanes = next;
        }
        (lanes, bytes.end)
    }

    fn finds_in_one_lane(&mut self) -> bool {
        let input = regex_automata::Input::new(&self.text).earliest(true);
        self.automaton.try_search_fwd(&mut self.states, &input).expect(NEVER_GIVES_UP).is_some()
    }

    fn start(&mut self) -> LazyStateID {
        self.automaton.start_state(&mut self.states, &start::Config::new()).expect(NEVER_GIVES_UP)
    }
}

const NEVER_GIVES_UP: &str = "the automaton has no byte to quit at, and no limit on forgetting its states";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_phrase_matches_whole_words_however_they_are_typed() {
        let phrases = Phrases::new(["can't log in", "refund*", "c++", "café", "退款"].into_iter()).unwrap();
        for text in [
            "I CAN’T  log\nin.",
            "cant log in",
            "can&#39;t <b>log</b>&nbsp;in",
            "Refunded?",
            "in C++ too",
            "cafe\u{301}",
            "怎么退款",
        ] {
            assert!(phrases.occur_in(["", text]), "{text}");
        }
        for text in ["I can't log into it", "nonrefundable", "c", "cafe"] {
            assert!(!phrases.occur_in([text, ""]), "{text}");
        }
        assert!(!phrases.occur_in(["I can't ", " log in"]));
    }

    proptest! {
        #[test]
        fn a_phrase_is_found_wherever_the_lanes_cut_it(before in 0..90_usize, gap in 1..60_usize, after in 0..90_usize) {
            let phrases = Phrases::new(["pay* back"].into_iter()).unwrap();
            let (before, gap, after) = (".".repeat(before), " ".repeat(gap), ".".repeat(after));
            let occurs = |first: &str, last: &str| phrases.occur_in(["", &[&before, first, &gap, last, &after].concat()]);
            prop_assert!(occurs("paying", "back") && !occurs("repay", "back") && !occurs("pay", "backs"));
        }
    }
}
