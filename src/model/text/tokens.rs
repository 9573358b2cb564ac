//! Splits text into words and punctuation marks, ignoring case and the value of digits.
//!
//! No branch depends on where a word ends, since one mispredicted branch costs as much as several words.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use unicode_normalization::char::compose;
use wide::u8x16;

/// The first eight codes of a word, or the code of a mark. Longer words lose little but their endings.
pub type Token = u64;

const WIDTH: usize = size_of::<Token>();
const BLOCK: usize = u64::BITS as usize;

/// A block of prose seldom has more tokens than this.
const TOKENS_PER_RUN: usize = 16;

/// A block of codes, and enough of the next to read any token that starts in it.
type Block = [u8; BLOCK + WIDTH];

/// Set in the code of every byte of a word. A mark's code is its own byte, and a space's is zero.
const WORD: u8 = 0x80;
const WORD_BITS: u64 = u64::from_le_bytes([WORD; WIDTH]);

#[inline]
const fn code(byte: u8) -> u8 {
    let lower = byte.to_ascii_lowercase();
    let folded = if byte.is_ascii_digit() { b'0' } else { lower };
    let in_word = lower.is_ascii_lowercase() | byte.is_ascii_digit() | (byte == b'\'');
    let visible = (byte > b' ') | (byte == b'\n');
    (folded | if in_word { WORD } else { 0 }) & if visible { u8::MAX } else { 0 }
}

/// The token of one ASCII word or mark.
pub const fn token(text: &str) -> Token {
    let (mut codes, mut at) = ([0; WIDTH], 0);
    while at < text.len() && at < WIDTH {
        codes[at] = code(text.as_bytes()[at]);
        at += 1;
    }
    Token::from_le_bytes(codes)
}

/// Scratch space, so that tokenising allocates nothing.
#[derive(Default)]
pub struct Tokeniser {
    folded: String,
    /// A code for each byte of the text, and enough spaces to read whole blocks.
    codes: Vec<u8>,
    /// These two only grow, and hold leftovers beyond what the last text filled.
    tokens: Vec<Token>,
    sentence_ends: Vec<u32>,
}

/// A text's tokens.
#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    pub all: &'a [Token],
    /// For each sentence, the number of tokens up to its end. The last sentence may be empty.
    pub sentence_ends: &'a [u32],
}

impl Tokeniser {
    pub fn tokens(&mut self, text: &str) -> Tokens<'_> {
        encode(fold(text, &mut self.folded), &mut self.codes);
        let mut count = 0;
        for (block, mut starts) in blocks(&self.codes) {
            self.tokens.resize(self.tokens.len().max(count + BLOCK), 0);
            let runs = self.tokens[count..][..BLOCK].as_chunks_mut::<TOKENS_PER_RUN>().0;
            count += starts.count_ones() as usize;
            // Whole runs are written, and the surplus is overwritten, so that the number of turns can be predicted.
            for run in runs {
                for token in run {
                    *token = token_at(block, starts.trailing_zeros() as usize);
                    starts &= starts.wrapping_sub(1);
                }
                if starts == 0 {
                    break;
                }
            }
        }
        self.sentence_ends.resize(self.sentence_ends.len().max(count + 1), 0);
        let (all, ends, mut sentences) = (&self.tokens[..count], &mut self.sentence_ends[..], 0);
        for (end, &token) in (1..).zip(all) {
            ends[sentences] = end;
            sentences += usize::from(ends_sentence(token));
        }
        ends[sentences] = count as u32;
        Tokens { all, sentence_ends: &ends[..=sentences] }
    }

    /// The text of each of the tokens.
    pub fn words(&mut self, text: &str) -> Vec<String> {
        let text = fold(text, &mut self.folded);
        encode(text, &mut self.codes);
        let word = |start: usize| {
            let length = self.codes[start..].iter().take_while(|&&code| code >= WORD).count().max(1);
            text[start..][..length].to_ascii_lowercase()
        };
        let is_start = blocks(&self.codes).flat_map(|(_, starts)| (0..BLOCK).map(move |at| starts >> at & 1 == 1));
        is_start.enumerate().filter(|&(_, is_start)| is_start).map(|(start, _)| word(start)).collect()
    }
}

#[inline]
fn ends_sentence(mark: Token) -> bool {
    // One test of a bit, where a branch on "is it a mark?" would often be mispredicted.
    const ENDS: u64 = 1 << token(".") | 1 << token("?") | 1 << token("!") | 1 << token("\n");
    (mark < u64::BITS.into()) & (ENDS.wrapping_shr(mark as u32) & 1 == 1)
}

/// `text`, rewritten so that everything outside ASCII is a lower-case part of a word.
fn fold<'a>(mut text: &'a str, out: &'a mut String) -> &'a str {
    if text.is_ascii() {
        return text;
    }
    out.clear();
    loop {
        if text.starts_with(|c: char| c.is_ascii()) {
            let skipped =
                WIDTH * text.as_bytes().as_chunks::<WIDTH>().0.iter().take_while(|run| run.is_ascii()).count();
            let (ascii, rest) = text.split_at(skipped + text[skipped..].bytes().take_while(u8::is_ascii).count());
            out.push_str(ascii);
            text = rest;
        }
        let mut chars = text.chars();
        let Some(c) = chars.next() else { return out };
        match c {
            '‘' | '’' => out.push('\''),
            '“' | '”' => out.push('"'),
            '？' | '؟' => out.push('?'),
            '！' => out.push('!'),
            '。' | '…' => out.push('.'),
            // A combining accent joins its letter, so both ways to write é read alike.
            '\u{300}'..='\u{36f}' => {
                match out.chars().next_back().and_then(|last| compose(last.to_ascii_lowercase(), c)) {
                    Some(accented) => {
                        out.pop();
                        out.push(accented);
                    }
                    None => out.push(c),
                }
            }
            // Scripts without spaces, and emoji: a token each.
            '\u{3040}'..='\u{9fff}' | '\u{1f300}'..='\u{1faff}' => {
                out.push(' ');
                out.push(c);
                out.push(' ');
            }
            // The commonest small letters outside ASCII, which saves two searches of Unicode's tables.
            'ß'..='ö' | 'ø'..='ÿ' | 'а'..='џ' => out.push(c),
            _ if c.is_alphanumeric() => out.extend(c.to_lowercase()),
            _ => out.push(' '),
        }
        text = chars.as_str();
    }
}

fn encode(text: &str, codes: &mut Vec<u8>) {
    static SCHEME_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("://"));
    codes.clear();
    codes.extend(text.as_bytes());
    codes.resize(text.len().next_multiple_of(BLOCK) + WIDTH, 0);
    codes.as_chunks_mut::<BLOCK>().0.iter_mut().for_each(|block| block.iter_mut().for_each(|it| *it = code(*it)));
    // An address counts as its scheme alone, or its dots would end sentences.
    for at in SCHEME_END.find_iter(text.as_bytes()) {
        codes[at..].iter_mut().take_while(|code| **code > b'\n').for_each(|code| *code = 0);
    }
}

/// Each block, with a bit for each of its codes that is no space and continues no word.
#[inline]
fn blocks(codes: &[u8]) -> impl Iterator<Item = (&Block, u64)> {
    let mut ends_in_word = 0;
    codes.array_windows().step_by(BLOCK).map(move |block: &Block| {
        let vectors = block.as_chunks().0.iter().rev().map(|&codes| u8x16::from_array(codes));
        let highest_bits = |bits: u64, vector: u8x16| bits << size_of::<u8x16>() | u64::from(vector.to_bitmask());
        let words = vectors.clone().fold(0, highest_bits);
        let spaces = vectors.map(|vector| vector.simd_eq(u8x16::splat(0))).fold(0, highest_bits);
        let follow_words = words << 1 | std::mem::replace(&mut ends_in_word, words >> (BLOCK - 1));
        (block, !(spaces | words & follow_words))
    })
}

#[inline]
fn token_at(block: &Block, start: usize) -> Token {
    let eight = Token::from_le_bytes(*block[start..].first_chunk().expect("a block has room for its last token"));
    let outside = !eight & WORD_BITS;
    let word = ((outside & outside.wrapping_neg()) >> 7).wrapping_sub(1);
    eight & (word | 0xff)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn tokens(text: &str) -> Vec<Token> {
        Tokeniser::default().tokens(text).all.to_vec()
    }

    #[test]
    fn words_and_marks_are_tokens() {
        assert_eq!(tokens("  Isn't it?!ti\n"), ["isn't", "it", "?", "!", "ti", "\n"].map(token));
        assert_eq!(tokens("Ab7? recommendation"), [0xb0_e2_e1, 0x3f, 0xee_e5_ed_ed_ef_e3_e5_f2]);
        assert!(tokens(" \t\r\0").is_empty());
    }

    #[test]
    fn case_digits_typography_and_addresses_do_not_matter() {
        assert_eq!(tokens("ÉTÉ isn’t\u{a0}1999？"), tokens("été ISN'T 2027?"));
        assert_eq!(tokens("see https://a.example/b?c=d://é now"), tokens("see https now"));
        assert_eq!(tokens("E\u{301}te\u{301} Vie\u{323}\u{302}t"), tokens("été việt"));
        assert_ne!(tokens("été"), tokens("ete"));
        assert_eq!(Tokeniser::default().words("你好, CAFÉ No.42"), ["你", "好", ",", "café", "no", ".", "42"]);
    }

    proptest! {
        #[test]
        fn agrees_with_a_plain_splitter(text in "([a-zA-Z0-9']{1,12}|[ \n\t.,?!(-]){0,80}") {
            let space_out = |c| if ".,?!(-\n".contains(c) { format!(" {c} ") } else { String::from(c) };
            let spaced: String = text.chars().map(space_out).collect();
            let words = spaced.split([' ', '\t']).filter(|word| !word.is_empty());
            prop_assert_eq!(tokens(&text), Vec::from_iter(words.map(token)));
        }

        #[test]
        fn any_text_has_a_word_for_each_token(text in "(\\PC|\\s|://){0,100}") {
            prop_assert_eq!(Tokeniser::default().words(&text).len(), tokens(&text).len());
        }
    }
}
