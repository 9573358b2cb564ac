//! Splits text into words and punctuation marks, ignoring case and the value of digits.
//!
//! No branch depends on where a word ends, since one mispredicted branch costs as much as several words.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use unicode_normalization::char::compose;

/// The first eight codes of a word, or the code of a mark. Longer words lose little but their endings.
pub type Token = u64;

const WIDTH: usize = size_of::<Token>();
const BLOCK: usize = u64::BITS as usize;

/// Set in the code of every byte of a word. A mark's code is its own byte, and a space's is zero.
const WORD: u8 = 0x80;
const WORD_BITS: u64 = u64::from_le_bytes([WORD; WIDTH]);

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
    /// A space, a code for each byte of the text, and enough spaces to read whole blocks and tokens.
    codes: Vec<u8>,
    tokens: Vec<Token>,
}

impl Tokeniser {
    pub fn tokens(&mut self, text: &str) -> &[Token] {
        encode(fold(text, &mut self.folded), &mut self.codes);
        self.tokens.clear();
        let codes = self.codes.as_slice();
        starts(codes).for_each(|block| self.tokens.extend(block.map(|start| token_at(codes, start))));
        &self.tokens
    }

    /// The text of each of the tokens.
    pub fn words(&mut self, text: &str) -> Vec<String> {
        let text = fold(text, &mut self.folded);
        encode(text, &mut self.codes);
        let word = |start: usize| {
            let length = self.codes[start..].iter().take_while(|&&code| code >= WORD).count().max(1);
            text[start - 1..][..length].to_ascii_lowercase()
        };
        starts(&self.codes).flatten().map(word).collect()
    }
}

/// `text`, rewritten so that everything outside ASCII is a lower-case part of a word.
fn fold<'a>(mut text: &'a str, out: &'a mut String) -> &'a str {
    if text.is_ascii() {
        return text;
    }
    out.clear();
    loop {
        let skipped = WIDTH * text.as_bytes().as_chunks::<WIDTH>().0.iter().take_while(|run| run.is_ascii()).count();
        let (ascii, rest) = text.split_at(skipped + text[skipped..].bytes().take_while(u8::is_ascii).count());
        out.push_str(ascii);
        let mut chars = rest.chars();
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
            '\u{3040}'..='\u{9fff}' | '\u{1f300}'..='\u{1faff}' => out.extend([' ', c, ' ']),
            _ if c.is_alphanumeric() => out.extend(c.to_lowercase()),
            _ => out.push(' '),
        }
        text = chars.as_str();
    }
}

fn encode(text: &str, codes: &mut Vec<u8>) {
    static SCHEME_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("://"));
    codes.clear();
    codes.push(0);
    codes.extend(text.bytes().map(code));
    // An address counts as its scheme alone, or its dots would end sentences.
    for at in SCHEME_END.find_iter(text.as_bytes()) {
        codes[1 + at..].iter_mut().take_while(|code| **code > b'\n').for_each(|code| *code = 0);
    }
    codes.resize(1 + text.len().next_multiple_of(BLOCK) + WIDTH, 0);
}

/// For each block of codes, where its tokens start.
fn starts(codes: &[u8]) -> impl Iterator<Item = impl Iterator<Item = usize>> {
    let blocks = codes.as_chunks::<BLOCK>().0.iter().zip(codes[1..].as_chunks::<BLOCK>().0);
    blocks.enumerate().map(|(index, (before, block))| {
        let mut bits = start_bits(before, block);
        (0..bits.count_ones()).map(move |_| {
            let place = bits.trailing_zeros() as usize;
            bits &= bits - 1;
            1 + index * BLOCK + place
        })
    })
}

/// A bit for each code of `block` that is no space and continues no word. `before` is the same, one place earlier.
fn start_bits(before: &[u8; BLOCK], block: &[u8; BLOCK]) -> u64 {
    let flags: [u8; BLOCK] = std::array::from_fn(|at| u8::from((block[at] != 0) & (block[at] & before[at] < WORD)));
    // The product gathers the lowest bit of each byte in its top byte.
    let gather = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, flags| bits << 8 | gather(flags))
}

fn token_at(codes: &[u8], start: usize) -> Token {
    let eight = Token::from_le_bytes(*codes[start..].first_chunk().expect("the codes end in spaces"));
    let outside = !eight & WORD_BITS;
    let word = ((outside & outside.wrapping_neg()) >> 7).wrapping_sub(1);
    eight & (word | 0xff)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn tokens(text: &str) -> Vec<Token> {
        Tokeniser::default().tokens(text).to_vec()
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
