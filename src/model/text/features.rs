//! Hashed n-grams, by the part of the post that they come from. Model files and lessons depend on every detail here.

use std::ops::Range;

use super::tokens::{Token, Tokeniser, Tokens, token};

const BUCKET_BITS: u32 = 18;
pub const BUCKETS: usize = 1 << BUCKET_BITS;

/// A hashed n-gram, below [`BUCKETS`].
pub type Bucket = u32;

/// Reading further into an answer adds little, and this bounds the work that one costs.
const ANSWER_BYTES: usize = 2000;

/// Further into a body than this, only the sentences that ask tell anything.
const CONTEXT_TOKENS: usize = 120;

const SENTENCE_START: Token = 0;
const STEM: Token = u32::MAX as Token;

/// A sentence that opens with one of these asks, even without a question mark.
#[rustfmt::skip]
const OPENERS: [Token; 20] = [
    token("what"), token("how"), token("why"), token("which"), token("where"), token("who"), token("when"),
    token("is"), token("are"), token("do"), token("does"), token("has"), token("have"), token("can"),
    token("could"), token("should"), token("would"), token("any"), token("anyone"), token("please"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Zone {
    /// The whole of a question that has only a title, or only a body.
    Lone,
    Title,
    /// Sentences of the body that ask.
    Asking,
    /// The rest of the body's opening.
    Context,
    Answer,
}

impl Zone {
    pub const ALL: [Self; 5] = [Self::Lone, Self::Title, Self::Asking, Self::Context, Self::Answer];
}

/// The features of the question or answer that was read last. Reusing it avoids allocation.
#[derive(Default)]
pub struct Features {
    tokeniser: Tokeniser,
    sentences: Vec<(Zone, Range<usize>)>,
    distinct: Distinct,
    zones: [Vec<Bucket>; Zone::ALL.len()],
}

/// A feature in words.
#[derive(Clone, Debug, PartialEq)]
pub struct Named {
    pub zone: Zone,
    pub bucket: Bucket,
    /// A word or a pair of words, where `^` is the start of a sentence. A stem goes by the name of its word.
    pub text: String,
}

/// A text, and the zone of its sentences unless they are a body's.
type Passage<'a> = (&'a str, Option<Zone>);

impl Features {
    /// Both texts are plain.
    pub fn read_question(&mut self, title: &str, body: &str) -> &Self {
        self.read_question_ahead(title, body, |_| |_| {})
    }

    /// The same, and shows each feature to its zone's `prefetch` as soon as it is known. Weights lie scattered over
    /// megabytes, so those that are asked for now arrive while the rest of the text is read.
    pub fn read_question_ahead<P: Fn(Bucket)>(
        &mut self,
        title: &str,
        body: &str,
        prefetch: impl Fn(Zone) -> P,
    ) -> &Self {
        self.read(&question(title, body), prefetch)
    }

    pub fn read_answer(&mut self, body: &str) -> &Self {
        self.read(&answer(body), |_| |_| {})
    }

    /// Every feature of a question, in reading order and with repeats.
    pub fn name_question(title: &str, body: &str) -> Vec<Named> {
        name(&question(title, body))
    }

    pub fn name_answer(body: &str) -> Vec<Named> {
        name(&answer(body))
    }

    /// A copy without the scratch space, for keeping.
    pub fn to_kept(&self) -> Self {
        Self { zones: self.zones.clone(), ..Self::default() }
    }

    /// Without repeats.
    #[inline]
    pub fn zone(&self, zone: Zone) -> &[Bucket] {
        &self.zones[zone as usize]
    }

    pub fn is_empty(&self) -> bool {
        self.zones.iter().all(Vec::is_empty)
    }

    /// The features of each zone in turn.
    pub fn buckets(&self) -> impl Iterator<Item = Bucket> {
        self.zones.iter().flatten().copied()
    }

    /// At most this many of [`Self::buckets`].
    pub fn first(&self, count: usize) -> Vec<Bucket> {
        let mut buckets = Vec::with_capacity(count.min(self.zones.iter().map(Vec::len).sum()));
        for zone in &self.zones {
            buckets.extend_from_slice(&zone[..zone.len().min(count - buckets.len())]);
        }
        buckets
    }

    /// What each feature counts for, so that short and long texts are vectors of the same length.
    pub fn value(&self) -> f32 {
        (self.zones.iter().map(Vec::len).sum::<usize>().max(1) as f32).sqrt().recip()
    }

    /// The same for texts that read alike.
    pub fn digest(&self) -> u64 {
        let sizes = self.zones.iter().map(|zone| zone.len() as Bucket);
        self.buckets().chain(sizes).fold(0, |hash, bucket| join(hash, bucket.into()))
    }

    /// Changes whenever the tokeniser, the hash or the choice of n-grams does.
    pub fn fingerprint() -> u64 {
        let body = "See https://a.example/b. I like it, I do!\nAny recommendations\nDo you? 你好";
        Self::default().read_question("Isn’t CAFÉ no. 42 best?", body).digest()
    }

    fn read<P: Fn(Bucket)>(&mut self, parts: &[Passage], prefetch: impl Fn(Zone) -> P) -> &Self {
        self.zones.iter_mut().for_each(Vec::clear);
        for &(text, zone) in parts.iter().filter(|(text, _)| !text.is_empty()) {
            let tokens = self.tokeniser.tokens(text);
            self.sentences.clear();
            self.sentences.extend(sentences(tokens, zone));
            for &zone in zone.as_ref().map_or(&[Zone::Asking, Zone::Context][..], std::slice::from_ref) {
                let own =
                    self.sentences.iter().filter(|(of, _)| *of == zone).map(|(_, range)| &tokens.all[range.clone()]);
                self.zones[zone as usize].extend_from_slice(self.distinct.grams(own, tokens.all.len(), prefetch(zone)));
            }
        }
        self
    }
}

fn question<'a>(title: &'a str, body: &'a str) -> [Passage<'a>; 2] {
    match (title.trim(), body.trim()) {
        ("", lone) | (lone, "") => [(lone, Some(Zone::Lone)), ("", None)],
        (title, body) => [(title, Some(Zone::Title)), (body, None)],
    }
}

fn answer(body: &str) -> [Passage<'_>; 1] {
    [(&body[..body.floor_char_boundary(ANSWER_BYTES)], Some(Zone::Answer))]
}

/// The sentences that count, each with at least one token.
#[inline]
fn sentences(tokens: Tokens, zone: Option<Zone>) -> impl Iterator<Item = (Zone, Range<usize>)> {
    let mut next = 0;
    tokens.sentence_ends.iter().filter_map(move |&end| {
        let start = std::mem::replace(&mut next, end as usize);
        let sentence = &tokens.all[start..next];
        let sentence = &sentence[..sentence.len() - usize::from(*sentence.last()? == token("\n"))];
        // Trying every opener costs less than a branch for each.
        let asks = OPENERS.iter().fold(*sentence.last()? == token("?"), |asks, &it| asks | (it == sentence[0]));
        let zone = zone.or(asks.then_some(Zone::Asking)).or((start < CONTEXT_TOKENS).then_some(Zone::Context))?;
        Some((zone, start..start + sentence.len()))
    })
}

/// A word, its first four letters, and its pair with the word before.
#[inline]
fn grams(before: Token, token: Token) -> [Bucket; 3] {
    [token, token & STEM, join(before, token)].map(bucket)
}

#[inline]
fn join(first: u64, second: u64) -> u64 {
    (!first).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(29) ^ second
}

#[inline]
fn bucket(gram: u64) -> Bucket {
    (gram.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BUCKET_BITS)) as Bucket
}

/// Scratch space for dropping repeats.
#[derive(Default)]
struct Distinct {
    /// For each bucket, the last round in which it was met, so that a new round need clear nothing.
    rounds: Vec<u8>,
    round: u8,
    found: Vec<Bucket>,
}

impl Distinct {
    /// The grams of these sentences, each where it first occurs.
    fn grams<'a>(
        &mut self,
        sentences: impl Iterator<Item = &'a [Token]>,
        max_tokens: usize,
        prefetch: impl Fn(Bucket),
    ) -> &[Bucket] {
        if self.round <= 1 {
            self.rounds.clear();
            self.rounds.resize(BUCKETS, u8::MAX);
            self.round = u8::MAX;
        }
        self.round -= 1;
        self.found.resize(self.found.len().max(3 * max_tokens), 0);
        let (round, rounds, found, mut kept) = (self.round, &mut self.rounds[..BUCKETS], &mut self.found[..], 0);
        for sentence in sentences {
            let mut before = SENTENCE_START;
            for &token in sentence {
                for bucket in grams(std::mem::replace(&mut before, token), token) {
                    prefetch(bucket);
                    // A repeat is written too, and then overwritten, which costs less than a branch.
                    found[kept] = bucket;
                    kept += usize::from(std::mem::replace(&mut rounds[bucket as usize], round) != round);
                }
            }
        }
        &found[..kept]
    }
}

fn name(parts: &[Passage]) -> Vec<Named> {
    let (mut tokeniser, mut named) = (Tokeniser::default(), Vec::new());
    for &(text, zone) in parts {
        let words = tokeniser.words(text);
        let tokens = tokeniser.tokens(text);
        for (zone, sentence) in sentences(tokens, zone) {
            let mut before = (SENTENCE_START, "^");
            for (&token, word) in tokens.all[sentence.clone()].iter().zip(&words[sentence]) {
                let texts = [word.clone(), word.clone(), format!("{} {word}", before.1)];
                let grams = grams(before.0, token).into_iter().zip(texts);
                named.extend(grams.map(|(bucket, text)| Named { zone, bucket, text }));
                before = (token, word);
            }
        }
    }
    named
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::BodyFormat;
    use crate::model::text::Plain;

    fn texts(title: &str, body: &str, zone: Zone) -> String {
        let mut named = Features::name_question(title, body);
        named.dedup_by(|a, b| a.text == b.text);
        Vec::from_iter(named.into_iter().filter(|named| named.zone == zone).map(|named| named.text)).join("|")
    }

    /// If this must change, every model file and stored lesson is void: raise their versions.
    #[test]
    fn the_hash_is_pinned() {
        let mut features = Features::default();
        assert_eq!(
            features.read_question("Best espresso?", "").zone(Zone::Lone),
            [169228, 128948, 160506, 172442, 134662, 245403, 254751]
        );
        assert_eq!(Features::fingerprint(), 15_180_742_015_296_140_292);
    }

    /// A stored lesson is retracted by reading its texts again, so this is part of the changelog's format.
    #[test]
    fn the_reading_of_markup_and_other_scripts_is_pinned() {
        let html =
            "<h1>Tea</h1><p>Is <b>cafe&#x301;</b>\n<a href='http://a.example'>ОК</a>?<pre>x</pre><li>お茶 😀 &amp;";
        let markdown = "# Tea\nIs **café**  \n[it](http://a.example) `x`?\n\n    y\n\n- “one”… <i>two</i>";
        let digest = |plain: Plain| Features::default().read_question("Tea", &plain.text).digest();
        let bodies = [(html, BodyFormat::Html), (markdown, BodyFormat::Markdown)];
        let released = [12_469_990_555_825_655_715, 17_527_684_474_648_498_741];
        assert_eq!(bodies.map(|(body, format)| digest(Plain::as_version_1(body, format))), released);
        assert_eq!(bodies.map(|(body, format)| digest(Plain::new(body, format))), released);

        let html = "<aside class=quote>Milk?</aside><aside class=onebox>Buy</aside><p>Why <style>tea?<p>--<br>Jo";
        let markdown = "<!--\nHi\n-->\n### Ask\n> Milk?\n\nWhy <pre> tea?\n### More\n_No response_\n- [x] Read";
        let plain = "Jo wrote:\n> Milk?\nWhy tea?\n-- \nJo";
        let bodies = [(html, BodyFormat::Html), (markdown, BodyFormat::Markdown), (plain, BodyFormat::Plain)];
        assert_eq!(
            bodies.map(|(body, format)| digest(Plain::as_version_1(body, format))),
            [11_907_964_426_794_627_354, 17_858_628_129_537_964_361, 5_337_801_166_264_925_602]
        );
        assert_eq!(
            bodies.map(|(body, format)| digest(Plain::new(body, format))),
            [1_797_301_852_828_959_006, 12_532_838_816_065_077_658, 2_331_748_464_302_473_870]
        );
    }

    #[test]
    fn sentences_that_ask_are_kept_apart_from_their_context() {
        let body = "I cook.\nAny tips\nWoks?";
        assert_eq!(texts("Pans", body, Zone::Title), "pans|^ pans");
        assert_eq!(texts("Pans", body, Zone::Context), "i|^ i|cook|i cook|.|cook .");
        assert_eq!(texts("Pans", body, Zone::Asking), "any|^ any|tips|any tips|woks|^ woks|?|woks ?");
    }

    #[test]
    fn a_question_in_one_part_reads_alike_as_title_or_body() {
        assert_eq!(Features::name_question("Why?", " \n"), Features::name_question("", "Why?"));
        assert_eq!(texts("Why", "", Zone::Lone), "why|^ why");
    }

    #[test]
    fn only_asking_sentences_count_late_in_a_body() {
        let body = format!("{}Late. Why", "Early. ".repeat(CONTEXT_TOKENS));
        assert!(!texts("Title", &body, Zone::Context).contains("late"));
        assert_eq!(texts("Title", &body, Zone::Asking), "why|^ why");
    }

    #[test]
    fn repeats_and_earlier_reads_change_nothing() {
        let mut features = Features::default();
        let once = features.read_answer("Try it.").digest();
        assert_eq!(features.read_answer("Try it. Try it.").digest(), once);
        assert_eq!(features.value(), 6_f32.sqrt().recip());
    }
}
