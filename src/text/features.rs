//! Hashed n-grams, by the part of the post that they come from. Model files and lessons depend on every detail here.

use super::tokens::{Token, Tokeniser, mark};

const BUCKET_BITS: u32 = 18;
pub const BUCKETS: usize = 1 << BUCKET_BITS;

/// A hashed n-gram, below [`BUCKETS`].
pub type Bucket = u32;

/// An answer shows its tone early, and this bounds the work that one costs.
const ANSWER_BYTES: usize = 600;

const SENTENCE_START: Token = mark(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Zone {
    Title,
    /// Sentences of the body that end in a question mark.
    Asking,
    /// The rest of the body.
    Context,
    Answer,
}

impl Zone {
    pub const ALL: [Self; 4] = [Self::Title, Self::Asking, Self::Context, Self::Answer];
}

/// The features of the question or answer that was read last. Reusing it avoids allocation.
#[derive(Default)]
pub struct Features {
    tokeniser: Tokeniser,
    zones: [Vec<Bucket>; Zone::ALL.len()],
}

impl Features {
    /// Both texts are plain.
    pub fn read_question(&mut self, title: &str, body: &str) -> &Self {
        self.zones.iter_mut().for_each(Vec::clear);
        // Some platforms have no titles, and there the body is the question.
        let (title, body) = if title.trim().is_empty() { (body, "") } else { (title, body) };
        self.read(title, |_| Zone::Title);
        self.read(body, |end| if end == mark(b'?') { Zone::Asking } else { Zone::Context });
        self
    }

    pub fn read_answer(&mut self, body: &str) -> &Self {
        self.zones.iter_mut().for_each(Vec::clear);
        self.read(&body[..body.floor_char_boundary(ANSWER_BYTES)], |_| Zone::Answer);
        self
    }

    /// A copy without the scratch space, for keeping.
    pub fn to_kept(&self) -> Self {
        Self { zones: self.zones.clone(), ..Self::default() }
    }

    pub fn zone(&self, zone: Zone) -> &[Bucket] {
        &self.zones[zone as usize]
    }

    pub fn is_empty(&self) -> bool {
        self.zones.iter().all(Vec::is_empty)
    }

    /// Every feature, whatever its zone, with repeats.
    pub fn buckets(&self) -> impl Iterator<Item = Bucket> {
        self.zones.iter().flatten().copied()
    }

    /// Changes whenever the tokeniser, the hash or the choice of n-grams does.
    pub fn fingerprint() -> u64 {
        let mut features = Self::default();
        features.read_question("Isn’t CAFÉ no. 42 best?", "See https://a.example/b. I like it!\nDo you? 你好");
        let sizes = features.zones.iter().map(|zone| zone.len() as Bucket);
        features.buckets().chain(sizes).fold(0, |hash, bucket| join(hash, bucket.into()))
    }

    fn read(&mut self, text: &str, zone_by_last_token: impl Fn(Token) -> Zone) {
        let ends_sentence = |token: &Token| [mark(b'.'), mark(b'?'), mark(b'!'), mark(b'\n')].contains(token);
        for sentence in self.tokeniser.tokens(text).split_inclusive(ends_sentence) {
            let sentence = sentence.strip_suffix(&[mark(b'\n')]).unwrap_or(sentence);
            let Some(&last) = sentence.last() else { continue };
            let buckets = &mut self.zones[zone_by_last_token(last) as usize];
            buckets.extend(sentence.iter().map(|&token| bucket(token)));
            buckets.push(bucket(join(SENTENCE_START, sentence[0])));
            buckets.extend(sentence.windows(2).map(|pair| bucket(join(pair[0], pair[1]))));
        }
    }
}

fn join(first: Token, second: Token) -> Token {
    first.wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(29) ^ second
}

fn bucket(gram: Token) -> Bucket {
    (gram.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BUCKET_BITS)) as Bucket
}
