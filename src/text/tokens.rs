//! Splits text into hashed words and punctuation marks, ignoring case and the value of digits.

use std::sync::LazyLock;

use memchr::memmem::Finder;

pub type Token = u64;

const SPACE: u8 = 0;
const WORD: u8 = 1;
const MARK: u8 = 2;

/// Per byte: its class, and the random bits that it adds to a token's hash.
static BYTES: ([u8; 256], [u64; 256]) = {
    let (mut classes, mut bits) = ([SPACE; 256], [0; 256]);
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'\'' | 0x80.. => WORD,
            b'\n' | b'!'..=b'~' => MARK,
            _ => SPACE,
        };
        bits[byte] = mark(byte as u8);
        byte += 1;
    }
    (classes, bits)
};

/// The token of a one-byte text, by SplitMix64.
pub const fn mark(byte: u8) -> Token {
    let byte = if byte.is_ascii_digit() { b'0' } else { byte.to_ascii_lowercase() };
    let mut z = (byte as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// Scratch space, so that tokenising allocates nothing.
#[derive(Default)]
pub struct Tokeniser {
    folded: String,
    tokens: Vec<Token>,
}

impl Tokeniser {
    pub fn tokens(&mut self, text: &str) -> &[Token] {
        static SCHEME_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("://"));
        if text.is_ascii() && SCHEME_END.find(text.as_bytes()).is_none() {
            return split(text, &mut self.tokens);
        }
        self.folded.clear();
        let mut rest = text;
        // An address counts as its scheme alone, or its dots would end sentences.
        while let Some(at) = SCHEME_END.find(rest.as_bytes()) {
            fold(&rest[..at], &mut self.folded);
            rest = rest[at..].trim_start_matches(|c: char| !c.is_whitespace());
        }
        fold(rest, &mut self.folded);
        split(&self.folded, &mut self.tokens)
    }
}

/// Rewrites `text` so that everything outside ASCII is a lower-case part of a word.
fn fold(mut text: &str, out: &mut String) {
    loop {
        let (ascii, rest) = text.split_at(text.bytes().position(|byte| !byte.is_ascii()).unwrap_or(text.len()));
        out.push_str(ascii);
        let mut chars = rest.chars();
        let Some(c) = chars.next() else { return };
        match c {
            '‘' | '’' => out.push('\''),
            '“' | '”' => out.push('"'),
            '？' | '؟' => out.push('?'),
            '！' => out.push('!'),
            '。' | '…' => out.push('.'),
            // Combining accents.
            '\u{300}'..='\u{36f}' => out.push(c),
            // Scripts without spaces, and emoji: a token each.
            '\u{3040}'..='\u{9fff}' | '\u{1f300}'..='\u{1faff}' => out.extend([' ', c, ' ']),
            _ if c.is_alphanumeric() => out.extend(c.to_lowercase()),
            _ => out.push(' '),
        }
        text = chars.as_str();
    }
}

/// Has no branch that depends on the text, since a mispredicted word end costs as much as a whole word.
fn split<'a>(text: &str, tokens: &'a mut Vec<Token>) -> &'a [Token] {
    if tokens.len() < text.len() + 1 {
        tokens.resize(text.len() + 1, 0);
    }
    let (mut count, mut hash, mut previous) = (0, 0_u64, SPACE);
    for &byte in text.as_bytes() {
        let class = BYTES.0[usize::from(byte)];
        let continues = class & previous & WORD;
        count += usize::from(previous != SPACE) - usize::from(continues);
        hash = (hash.rotate_left(7) & u64::from(continues).wrapping_neg()) ^ BYTES.1[usize::from(byte)];
        // A space writes here too, and the next token overwrites it.
        tokens[count] = hash;
        previous = class;
    }
    &tokens[..count + usize::from(previous != SPACE)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> Vec<Token> {
        Tokeniser::default().tokens(text).to_vec()
    }

    #[test]
    fn words_and_marks_are_tokens() {
        let apart = ["Isn't", "it", "?", "!", "ti"].map(|token| tokens(token)[0]);
        assert_eq!(tokens("  Isn't it?!ti "), apart);
        assert_ne!(apart[1], apart[4]);
        assert_eq!(apart[2], mark(b'?'));
        assert!(tokens(" \t").is_empty());
    }

    #[test]
    fn case_digits_typography_and_addresses_do_not_matter() {
        assert_eq!(tokens("ÉTÉ isn’t\u{a0}1999？"), tokens("été ISN'T 2027?"));
        assert_eq!(tokens("see https://a.example/b?c=d now"), tokens("see https now"));
        assert_ne!(tokens("été"), tokens("ete"));
        assert_eq!(tokens("你好吗").len(), 3);
    }
}
